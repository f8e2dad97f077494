import { CommanderError } from 'commander';
import { ConfigError } from '../config/error.ts';
import { printable } from '../config/printable.ts';
import { OutboxError } from '../outbox/store/outbox-error.ts';
import { Unsure } from '../tuner/history/metrics/unsure.ts';
import { LogError } from '../tuner/logs/log-format.ts';
import { program } from './program.ts';
import { FailedCheck, type Terminal, UsageError } from './terminal.ts';

const CHECK_FAILED = 1;
const BAD_INPUT = 2;

/** Runs the command line, and gives its exit code. */
export async function main(args: readonly string[], terminal: Terminal): Promise<number> {
  try {
    await program(terminal).parseAsync(args, { from: 'user' });
    return 0;
  } catch (error) {
    if (error instanceof FailedCheck) return CHECK_FAILED;
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_INPUT;
    if (![LogError, ConfigError, UsageError, OutboxError].some((kind) => error instanceof kind)) throw error;
    const { message } = error as Error;
    // This one message is a list, whose lines are printable already.
    terminal.err(`error: ${error instanceof Unsure ? message : printable(message)}`);
    return BAD_INPUT;
  }
}
