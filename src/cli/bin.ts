#!/usr/bin/env node
import { describeFileError } from '../config/file-error.ts';
import { main } from './main.ts';
import { processTerminal } from './process-terminal.ts';

const terminal = processTerminal();

// A pipe such as `| head` may close early, but results lost in any other way must not look like success.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') terminal.err(`error: the results can't be written: ${describeFileError(error)}`);
  process.exit(error.code === 'EPIPE' ? 0 : 2);
});

process.exitCode = await main(process.argv.slice(2), terminal);
