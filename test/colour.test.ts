import { spawnSync } from 'node:child_process';
import { resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { describe, expect, test } from 'vitest';
import { userFolder } from './support/user-folder.ts';

const ESCAPE = '\x1b';
// Only these sequences are colour. The progress bar moves the cursor with others.
const COLOUR = new RegExp(`${ESCAPE}\\[[\\d;]*m`);
const bold = (text) => `${ESCAPE}[1m${text}${ESCAPE}[22m`;
const [red, green, yellow] = [31, 32, 33].map((code) => (text) => `${ESCAPE}[${code}m${text}${ESCAPE}[39m`);

function shell(command, args, variables) {
  const env = {
    PATH: process.env.PATH,
    TERM: 'xterm',
    NODE: process.execPath,
    CLI: resolve('dist/cli.mjs'),
    ...variables,
  };
  const { error, stdout } = spawnSync(command, args, { cwd: userFolder(), env, encoding: 'utf8' });
  if (error) throw error;
  return stdout.replaceAll('\r\n', '\n');
}

/** What a pseudo-terminal shows of the built command. */
const onTerminal = (line, variables) => shell('script', ['-qc', `"$NODE" "$CLI" ${line}`, '/dev/null'], variables);
const inPipe = (line) => shell('sh', ['-c', `"$NODE" "$CLI" ${line} 2>&1`]);

describe.each([
  [
    'tune --name payments --p99 300ms --rate 20 --current application.yml',
    [bold('payments'), yellow('assumed'), red('fail min-calls')],
  ],
  ['lint application.yml', [bold('payments'), red('error min-calls')]],
  ['lint switchgear.yaml', [green('No findings')]],
  ['outbox list outbox.db', [yellow('in-doubt'), red('dead')]],
  ['profile missing.csv', [`${red('error')}: missing.csv`]],
  ['profile --wrong calls.jsonl', [`${red('error')}: unknown option`]],
])('switchgear %s', (line, marks) => {
  test('marks what matters on a terminal, and says the same in a pipe with no escape', () => {
    const [shown, piped] = [onTerminal(line), inPipe(line)];
    for (const mark of marks) expect(shown).toContain(mark);
    expect(piped).not.toContain(ESCAPE);
    expect(stripVTControlCharacters(shown)).toContain(piped);
  });

  test('has no colour under NO_COLOR', () => {
    const shown = onTerminal(line, { NO_COLOR: '1' });
    expect(shown).toContain(stripVTControlCharacters(marks[0]));
    expect(shown).not.toMatch(COLOUR);
  });
});

test.each([
  ['lint application.yml', { TERM: 'dumb' }],
  ['lint application.yml --json', {}],
  ['lint application.yml --sarif', {}],
  ['lint application.yml | cat', {}],
])('on a terminal, `%s` with %j has no colour', (line, variables) => {
  const shown = onTerminal(line, variables);
  expect(shown).toContain('min-calls');
  expect(shown).not.toMatch(COLOUR);
});

test('stdout and stderr are each coloured only if it is itself a terminal', () => {
  const line = 'profile calls.jsonl';
  const [piped, errRedirected] = [onTerminal(`${line} | cat`), onTerminal(`${line} 2>warnings; cat warnings`)];
  expect(piped).toContain(`${yellow('warning')}: `);
  expect(piped).toContain('payments: ');
  expect(piped).not.toContain(bold('payments'));
  expect(errRedirected).toContain(bold('payments'));
  expect(errRedirected).toContain('warning: ');
});
