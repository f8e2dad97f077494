import type { Clock } from '../../config/options.ts';
import { FakeTime, findFakeSession } from './fake-time.ts';
import { RealTime, type TimeSource } from './real-time.ts';

/** Marks the system clock. It is a registered symbol, so that the ESM and CommonJS builds can be mixed. */
const SYSTEM = Symbol.for('switchgear.systemClock');

let source: TimeSource = new RealTime();
/** The global `setTimeout` when `source` was chosen. Switching fake timers on or off replaces it. */
let knownSetTimeout: unknown;

function currentSource(): TimeSource {
  if (setTimeout !== knownSetTimeout) changeSource();
  return source;
}

/** Each source goes on from the time that the last one had reached, so time neither jumps nor runs backwards. */
function changeSource(): void {
  const previous = source;
  const session = findFakeSession();
  knownSetTimeout = setTimeout;
  if (previous instanceof FakeTime && previous.session.identity === session?.identity) return;
  source = session === undefined ? new RealTime(previous) : new FakeTime(session, previous.now());
  if (previous instanceof FakeTime) previous.handOver(source);
}

/** Monotonic time: the real one, or that of a test's fake timers while they are switched on. */
export const systemClock: Clock & { readonly [SYSTEM]: true } = {
  [SYSTEM]: true,
  get originMs(): number {
    return currentSource().originMs;
  },
  now: () => currentSource().now(),
  wakeAt: (atMs, wake) => currentSource().wakeAt(atMs, wake),
};

/** Whether a test's fake timers are switched on now. */
export function timersAreFake(): boolean {
  return currentSource().isFake;
}

/** Where a clock's latest reading came from, if it is the system clock. */
export function sourceOf(clock: Clock): TimeSource | undefined {
  return clock === systemClock ? source : undefined;
}

/**
 * The time of day on a clock, in epoch milliseconds. For the system clock this is `Date.now()`, because monotonic time
 * stands still while a machine is suspended.
 */
export function epochMs(clock: Clock): number {
  return SYSTEM in clock ? Date.now() : clock.originMs + clock.now();
}
