import { spawnSync } from 'node:child_process';
import { resolve } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { program } from '../src/cli/program.ts';
import { switchgear } from './support/command.ts';
import { scraped } from './support/exporter.mjs';
import { calls } from './support/history.ts';
import { startPrometheus } from './support/prometheus-server.mjs';
import { userFolder } from './support/user-folder.ts';
import { EPOCH } from './support/workload.ts';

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

async function serverOfRecentCalls() {
  const recent = calls({ seconds: 60 }).map((call) => ({
    ...call,
    startMs: call.startMs - EPOCH + Date.now() - 86_400_000,
  }));
  const { url, stop } = await startPrometheus({ samples: scraped(recent) });
  onTestFinished(stop);
  return url;
}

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

  test.each(examples.filter((line) => !isDemo(line)))('`%s` runs', async (example) => {
    const line = example.includes('--prometheus') ? example.replace(/http:\S+/, await serverOfRecentCalls()) : example;
    const options = { cwd: userFolder(), encoding: 'utf8' };
    const { status, stdout, stderr } = spawnSync(process.execPath, [resolve('dist/cli.mjs'), ...argsOf(line)], options);
    // The folder's application.yml has an error for lint to find.
    expect(status, stderr).toBe(argsOf(line)[0] === 'lint' ? 1 : 0);
    expect(stdout).not.toBe('');
  });
});
