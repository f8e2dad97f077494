import { spawnSync } from 'node:child_process';
import { resolve } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { program } from '../src/cli/program.ts';
import { switchgear } from './support/command.ts';
import { userFolder } from './support/user-folder.ts';

const withDescendants = (command) => [command, ...command.commands.flatMap(withDescendants)];
const pathOf = (command) => (command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name());
const argsOf = (line) => line.split(' ').slice(1);

const helps = await Promise.all(
  withDescendants(program({})).map(async (command) => {
    const path = pathOf(command);
    const { code, out, err } = await switchgear(...argsOf(path), '--help');
    const examples = [...out.matchAll(/^ {2}# .+\n {2}(.+)$/gm)].map(([, line]) => line);
    return { path, code, err, examples };
  }),
);

test.each(helps)(
  '$path --help has examples of that command, each with what it does',
  ({ path, code, err, examples }) => {
    expect([code, err]).toEqual([0, '']);
    expect(examples).not.toEqual([]);
    expect(examples.filter((line) => !`${line} `.startsWith(`${path} `))).toEqual([]);
  },
);

describe('the example', () => {
  const examples = [...new Set(helps.flatMap((help) => help.examples))];
  const isDemo = (line) => argsOf(line)[0] === 'demo';

  // The demo needs real time, so package.test.ts runs it.
  test.each(examples.filter(isDemo))('`%s` parses', async (line) => {
    const [root, demo] = [program({ err: () => {} }), vi.fn()];
    root.commands.find((command) => command.name() === 'demo').action(demo);
    await root.parseAsync(argsOf(line), { from: 'user' });
    expect(demo).toHaveBeenCalledOnce();
  });

  test.each(examples.filter((line) => !isDemo(line)))('`%s` runs', (line) => {
    const options = { cwd: userFolder(), encoding: 'utf8' };
    const { status, stdout, stderr } = spawnSync(process.execPath, [resolve('dist/cli.mjs'), ...argsOf(line)], options);
    // The folder's application.yml has an error for lint to find.
    expect(status, stderr).toBe(argsOf(line)[0] === 'lint' ? 1 : 0);
    expect(stdout).not.toBe('');
  });
});
