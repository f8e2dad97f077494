import { dependency } from '../../src/index.ts';
import { fakeClock } from '../../src/testing/index.ts';

/** A dependency on a fake clock with nothing set but a timeout, and a way to send it steady traffic. */
export function selfTuning(options = {}, name = 'inventory') {
  const clock = fakeClock();
  const dep = dependency(name, { timeout: { total: '1s' }, clock, ...options });
  /** Makes a call every `gapMs` for `ms`. Calls take the `callOptions` in turn, and `work` is given them. */
  const send = async (ms, work, callOptions = [{}], gapMs = 100) => {
    for (let call = 0; call * gapMs < ms; call++) {
      const own = callOptions[call % callOptions.length];
      dep.call(() => work(own), { fallback: null, ...own }).catch(() => {});
      await clock.advance(gapMs);
    }
  };
  return { dep, clock, send };
}

/** Work that is answered so many times in each second, and gets 429 for the rest of it. */
export function rateLimited(clock, perSecond) {
  let [second, used] = [0, 0];
  return () => {
    const now = Math.floor(clock.now() / 1000);
    if (now !== second) [second, used] = [now, 0];
    if (++used > perSecond) throw Object.assign(new Error('slow down'), { status: 429 });
  };
}

/** Work that waits its turn at an upstream which serves one call at a time, in `serviceMs`. */
export function queueing(clock, serviceMs) {
  let freeAtMs = 0;
  return () => {
    freeAtMs = Math.max(freeAtMs, clock.now()) + serviceMs;
    return clock.sleep(freeAtMs - clock.now());
  };
}
