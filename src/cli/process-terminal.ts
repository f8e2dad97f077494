import { coloured, type Paint, plain } from '../report/paint.ts';
import { progressBar } from './progress-bar.ts';
import type { Terminal } from './terminal.ts';

/** This process's stdout and stderr. Either may be redirected, so each is judged on its own. */
export function processTerminal(): Terminal {
  const paintErr = paintFor(process.stderr);
  const labelled = (text: string): string =>
    text.replace(/^(?:error|warning)(?=:)/, (label) => paintErr(label === 'error' ? 'error' : 'warning', label));
  return {
    out: (text) => process.stdout.write(`${text}\n`),
    err: (text) => console.error('%s', labelled(text)),
    paint: paintFor(process.stdout),
    ...(process.stderr.isTTY && { progressBar: () => progressBar(process.stderr) }),
  };
}

function paintFor({ isTTY }: NodeJS.WriteStream): Paint {
  return isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb' ? coloured : plain;
}
