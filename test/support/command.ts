import { main } from '../../src/cli/main.ts';

/** Runs the command line in this process. */
export async function switchgear(...args) {
  const out = [];
  const err = [];
  const code = await main(args, { out: (text) => out.push(text), err: (text) => err.push(text) });
  return { code, out: out.join('\n'), err: err.join('\n') };
}

/** What a command prints with --json; it throws if the command fails. */
export async function json(...args) {
  const { code, out, err } = await switchgear(...args, '--json');
  if (code !== 0) throw new Error(err);
  return JSON.parse(out);
}
