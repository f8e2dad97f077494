import { drawFailures, failingWhen } from '../upstreams/failures.mjs';
import { tokenBucket } from '../upstreams/limiters.mjs';
import { drawTimeline } from './timeline.mjs';
import { drawCalls, drawTimeoutMs, drawTraffic, slowestMs } from './traffic.mjs';

/** A spell has room for this many rounds of being down and warming up. Then it ends, as if someone had stepped in. */
const ROUNDS = 5;

/**
 * Says whether each call fails. A spell begins with `downMs` of failures, and for `warmMs` afterwards the upstream
 * bears only `bearableAt(ageMs)` calls a second. One call too many starts that over, if it `relapses`.
 */
function createFails(timeline, { downMs, warmMs, bearableAt }, relapses) {
  let current;
  let backAtMs;
  let bears;
  function fall(atMs) {
    backAtMs = atMs + downMs;
    bears = tokenBucket((nowMs) => bearableAt(nowMs - backAtMs), 0.5);
  }
  return (call, nowMs) => {
    const spell = timeline.spellAt(nowMs);
    if (spell === undefined) return false;
    if (spell !== current) fall(spell.startMs);
    current = spell;
    if (nowMs < backAtMs) return true;
    if (nowMs >= backAtMs + warmMs || bears(call, nowMs)) return false;
    if (relapses) fall(nowMs);
    return true;
  };
}

/** An upstream that, for a while after it comes back, falls over again under more than a share of its usual load. */
export function fragile(random) {
  const traffic = drawTraffic(random, [20, 500]);
  const lengthsMs = Array(3).fill(ROUNDS * random.logUniform(15_000, 60_000));
  const timeline = drawTimeline(random, { rate: traffic.rate, lengthsMs, gapMs: 60_000, atLeast: 1 });
  const roundMs = (timeline.spells[0].endMs - timeline.spells[0].startMs) / ROUNDS;
  const downMs = roundMs * random.uniform(0.2, 0.6);
  const warmMs = roundMs - downMs;
  const share = random.uniform(0.25, 0.6);
  const strength = random.pick(['constant', 'growing']);
  const bearableAt = (ageMs) =>
    traffic.rate * (strength === 'growing' ? share + ((1 - share) * ageMs) / warmMs : share);
  const recovery = { downMs, warmMs, bearableAt };
  const style = drawFailures(random);
  const timeoutMs = drawTimeoutMs(random, slowestMs(traffic));
  const calls = drawCalls(random, traffic, timeline.durationMs);
  // The best guard would hold back just the calls that the upstream can't bear, and so cause no relapse.
  const failsAtBest = createFails(timeline, recovery, false);
  return {
    drawn: { ...traffic, ...style, share, strength, downMs, warmMs, spells: timeline.summary },
    timeline,
    timeoutMs,
    calls,
    possible: calls.filter((call) => !failsAtBest(call, call.atMs)).length,
    createUpstream: (clock) => failingWhen(clock, style, createFails(timeline, recovery, true)),
  };
}
