import { expect, test } from 'vitest';
import { identityOf, Processes } from './processes.ts';

const iso = (seconds) => new Date(seconds * 1000).toISOString();

/** What the page shows after these answers, each given as its instance, its start and its time in seconds. */
function after(...answers) {
  const processes = new Processes();
  for (const [instance, started, time] of answers) {
    processes.hear({ instance, started: iso(started), time: iso(time) }, time * 1000);
  }
  const names = processes.all.map(({ instance }) => instance).join('');
  return { processes, seen: [processes.shown.status.instance, processes.replaced?.instance, names] };
}

test.each([
  ['a process that starts after the last answer is a restart', ['a 0 100', 'b 102 104'], ['b', 'a', 'b']],
  ['also under the same name', ['a 0 100', 'a 102 104', 'a 102 105'], ['a', 'a', 'a']],
  ['one that was already running is another instance', ['a 0 100', 'b 50 101'], ['a', undefined, 'ab']],
  ['so is a worker with the same name', ['a 0 100', 'a 1 101'], ['a', undefined, 'aa']],
  ['a restart is taken back if the old one answers', ['a 0 100', 'b 100.5 101', 'a 0 102'], ['b', undefined, 'ba']],
  ['one of several restarts', ['a 0 100', 'b 0 103', 'a 102 104'], ['a', 'a', 'ba']],
  ['a silent one gives way', ['a 0 100', 'b 0 101', 'b 0 106'], ['b', undefined, 'ab']],
  ['and is forgotten after a minute', ['a 0 100', 'b 0 101', 'b 0 161'], ['b', undefined, 'b']],
])('%s', (_, answers, seen) => {
  const parsed = answers.map((answer) => answer.split(' ')).map(([name, ...times]) => [name, ...times.map(Number)]);
  expect(after(...parsed).seen).toEqual(seen);
});

test('the reader can choose the instance', () => {
  const { processes } = after(['a', 0, 100], ['b', 0, 101]);
  processes.follow(identityOf(processes.all[1]));
  processes.hear({ instance: 'a', started: iso(0), time: iso(102) }, 102_000);
  expect(processes.shown.status.instance).toBe('b');
});
