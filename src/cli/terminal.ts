import { printable } from '../config/printable.ts';
import type { Paint } from '../report/paint.ts';

/** Where a command writes: results to `out`, progress and warnings to `err`. Each call is a line or several. */
export interface Terminal {
  out(text: string): void;
  err(text: string): void;
  /** Colours text for `out`, if a person is watching and wants colour. */
  readonly paint?: Paint;
  /** Makes a bar, if a person is watching. */
  progressBar?(): ProgressBar;
}

/** Shows how much of some work is done, from 0 to 1. */
export interface ProgressBar {
  show(label: string, share: number): void;
  clear(): void;
}

/** Runs some work under a progress bar, which is gone before anything else is written. */
export async function withProgress<Result>(
  terminal: Terminal,
  work: (show: ProgressBar['show']) => Result | Promise<Result>,
): Promise<Result> {
  const bar = terminal.progressBar?.();
  try {
    return await work((label, share) => bar?.show(label, share));
  } finally {
    bar?.clear();
  }
}

/** Warns on `err`. The text may hold words from a log or a file. */
export function warn(terminal: Terminal, warning: string): void {
  terminal.err(`warning: ${printable(warning)}`);
}

/** A request that can't be carried out as given. The message says why, and the way out. */
export class UsageError extends Error {
  override readonly name: string = 'UsageError';
}

/** Thrown once the report of `lint` or `replay --check` is printed, if it found a fault. */
export class FailedCheck extends Error {
  override readonly name: string = 'FailedCheck';
}
