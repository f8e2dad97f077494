import { Command } from 'commander';
import { expect, test } from 'vitest';
import { addReadingFlags } from './reading-flags.ts';

const renames = (...values) =>
  addReadingFlags(new Command().exitOverride().configureOutput({ writeErr: () => {} }))
    .parse(
      values.flatMap((value) => ['--rename', value]),
      { from: 'user' },
    )
    .opts().rename;

test('--rename may be repeated', () => {
  expect(renames('a.local=a', '*.svc = *')).toEqual({ 'a.local': 'a', '*.svc': '*' });
});

test.each([
  [['catalog'], "Give the log's name and then yours"],
  [['catalog='], "Give the log's name and then yours"],
  [['a=*'], 'Each * in your name'],
  [['a=b', 'a=c'], 'renamed twice'],
])('--rename %j is refused', (values, message) => {
  expect(() => renames(...values)).toThrow(message);
});
