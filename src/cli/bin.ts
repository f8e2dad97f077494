#!/usr/bin/env node
import { main } from './main.ts';

// The console, unlike a bare stream, is quiet when a pipe such as `| head` closes early.
process.exitCode = await main(process.argv.slice(2), {
  out: (text) => console.log('%s', text),
  err: (text) => console.error('%s', text),
});
