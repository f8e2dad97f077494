import { SingleBar } from 'cli-progress';
import type { ProgressBar } from './terminal.ts';

/** Work that is over sooner shows no bar. */
const PATIENCE_MS = 500;

/** A bar on a terminal that appears once work has gone on for a while, and leaves nothing behind. */
export function progressBar(stream: NodeJS.WritableStream): ProgressBar {
  const dueAtMs = performance.now() + PATIENCE_MS;
  // Without linewrap it would change the terminal's mode, and Ctrl-C would leave it so.
  const bar = new SingleBar({
    stream,
    format: '[{bar}] {percentage}% {label}',
    barsize: 30,
    clearOnComplete: true,
    linewrap: true,
  });
  return {
    show(label, share): void {
      if (bar.isActive) bar.update(share, { label });
      else if (performance.now() >= dueAtMs) bar.start(1, share, { label });
    },
    clear: () => bar.stop(),
  };
}
