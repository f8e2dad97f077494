// To trace one run from a script:
//   const scenario = drawScenario('hangs', 3); // from workloads/index.mjs
//   await play(scenario, 'switchgear', (story, guard) => console.log(story, guard.stats().state));
import { setImmediate as turn } from 'node:timers/promises';
import { VirtualClock } from './clock.mjs';
import { CONTENDERS } from './contenders.mjs';
import { withVirtualGlobals } from './globals.mjs';
import { seeded } from './random.mjs';

/** Sends a call as a real client does: it gives up when its signal aborts, and the upstream is not told. */
function send(upstream, call, signal) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    signal?.addEventListener('abort', () => reject(signal.reason));
    upstream(call, (error) => (error === undefined ? resolve() : reject(error)));
  });
}

/** Offers each call at its time. Those that share a time are offered in one tick, as by `Promise.all`. */
function offerAll(calls, clock, offer) {
  let next = 0;
  function offerDue() {
    while (calls[next]?.atMs <= clock.now()) offer(calls[next++]);
    if (next < calls.length) clock.wakeAt(calls[next].atMs, offerDue);
  }
  clock.wakeAt(calls[0].atMs, offerDue);
}

async function simulate({ calls, timeoutMs, createUpstream }, contender, clock, onEnd) {
  const upstream = createUpstream(clock);
  const { call: guarded, guard, trips } = CONTENDERS[contender].create(timeoutMs, clock);
  const counts = { succeeded: 0, failed: 0, refused: 0 };

  offerAll(calls, clock, (call) => {
    let sentMs;
    function end(error) {
      // cockatiel holds calls while it probes, and starts their timeout afterwards. Their callers wait no longer for that.
      const inTime = clock.now() <= call.atMs + timeoutMs;
      const sentOutcome = error === undefined && inTime ? 'succeeded' : 'failed';
      const outcome = sentMs === undefined ? 'refused' : sentOutcome;
      counts[outcome]++;
      onEnd?.({ atMs: call.atMs, sentMs, endMs: clock.now(), outcome, error }, guard);
    }
    guarded((signal) => {
      sentMs = clock.now();
      return send(upstream, call, signal);
    }).then(() => end(), end);
  });

  await clock.runUntil(calls.at(-1).atMs + 3 * timeoutMs);
  const unanswered = calls.length - counts.succeeded - counts.failed - counts.refused;
  if (unanswered > 0) throw new Error(`${contender} left ${unanswered} calls unanswered`);
  return { ...counts, trips: trips?.() };
}

/**
 * Takes one contender through one scenario, and counts the calls that `succeeded`, were sent and `failed`, or were
 * `refused`. `onEnd(story, guard)` hears of each call as it ends. Runs replace globals, so await each before the next.
 */
export async function play(scenario, contender, onEnd) {
  // Node lets go of rejected promises only when the event loop turns, which it never does during a run.
  await turn();
  const clock = new VirtualClock();
  const random = seeded(`${scenario.name} ${scenario.seed} contender`);
  return withVirtualGlobals(clock, random, () => simulate(scenario, contender, clock, onEnd));
}
