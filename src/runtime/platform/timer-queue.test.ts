import { expect, test } from 'vitest';
import { Deadline, TimerQueue } from './timer-queue.ts';

class Unheeded extends Deadline {
  due() {}
}

test('a stall is noticed that ends before a timer which was set while no call was in flight', () => {
  let nowMs = 0;
  let timer;
  const wakeAt = (atMs, wake) => {
    timer = { atMs, wake };
    return { cancel() {}, keepAlive() {} };
  };
  const timers = new TimerQueue({ originMs: 0, now: () => nowMs, wakeAt });
  timers.longestSleepMs = 250;
  timers.set(new Unheeded('cooldown'), 950);
  expect(timer.atMs).toBe(950);

  timers.keepAlive(true);
  timers.set(new Unheeded('timeout'), 1000);
  nowMs = 900;
  if (timer.atMs <= nowMs) timer.wake();
  expect(timers.stalledMs(0)).toBe(650);
});
