import { quantile } from '../base/quantile.ts';
import { at, CODE, detailAt, isGood, type Trace } from '../base/trace.ts';
import type { Period } from './incidents.ts';

/** When a dependency was throttling, and the rate that it accepted. */
export interface RateLimit {
  readonly kind: 'rate-limit';
  readonly periods: readonly Period[];
  readonly acceptedPerSecond: number;
  readonly concurrency: undefined;
}

/** Throttled calls that are closer than this belong to one spell. A quota for each minute leaves gaps of nearly that. */
const MAX_GAP_MS = 60_000;
/** A spell with fewer throttled calls, or a smaller share of them, is background noise. */
const MIN_THROTTLED = { calls: 20, share: 0.03 };

interface Spell {
  readonly first: number;
  last: number;
  throttled: number;
}

/** Finds the spells in which the dependency answered 429, or said in another way that it gets too many calls. */
export function findRateLimit(trace: Trace): RateLimit | undefined {
  if (trace.detail === undefined) return undefined;
  const all: Spell[] = [];
  for (let index = 0; index < trace.length; index++) {
    if (!isThrottledAt(trace, index)) continue;
    const latest = all.at(-1);
    if (latest !== undefined && at(trace.startMs, index) - at(trace.startMs, latest.last) < MAX_GAP_MS) {
      latest.last = index;
      latest.throttled++;
    } else all.push({ first: index, last: index, throttled: 1 });
  }
  const spells = all.flatMap((spell) => denseParts(trace, spell));
  if (spells.length === 0) return undefined;
  const worst = spells.reduce((a, b) => (b.throttled > a.throttled ? b : a));
  const periods = spells.map(({ first, last }) => ({
    startMs: at(trace.startMs, first),
    endMs: at(trace.startMs, last),
  }));
  return { kind: 'rate-limit', periods, acceptedPerSecond: acceptedIn(trace, worst), concurrency: undefined };
}

function isThrottledAt(trace: Trace, index: number): boolean {
  const detail = trace.outcome[index] === CODE.failure ? detailAt(trace, index) : undefined;
  return detail?.throttled === true || detail?.status === 429;
}

/** The spell if enough of it was throttled. Stray 429s can join real spells into a thin one, so that is halved. */
function denseParts(trace: Trace, spell: Spell): Spell[] {
  const { first, last, throttled } = spell;
  if (throttled < MIN_THROTTLED.calls) return [];
  if (throttled >= (last + 1 - first) * MIN_THROTTLED.share) return [spell];
  const middle = (first + last) >>> 1;
  return [spellIn(trace, first, middle), spellIn(trace, middle + 1, last)].flatMap((half) => denseParts(trace, half));
}

function spellIn(trace: Trace, from: number, to: number): Spell {
  let [first, last, throttled] = [from, from, 0];
  for (let index = from; index <= to; index++) {
    if (!isThrottledAt(trace, index)) continue;
    if (throttled++ === 0) first = index;
    last = index;
  }
  return { first, last, throttled };
}

/**
 * The higher of two estimates. The mean over the spell is too low if calls came in bursts, and the median over the
 * seconds that were throttled is too low if the quota is for a longer time.
 */
function acceptedIn(trace: Trace, { first, last }: Spell): number {
  const seconds = new Map<number, { accepted: number; isThrottled: boolean }>();
  let accepted = 0;
  for (let index = first; index <= last; index++) {
    const number = Math.floor(at(trace.startMs, index) / 1000);
    const second = seconds.get(number) ?? { accepted: 0, isThrottled: false };
    seconds.set(number, second);
    second.isThrottled ||= isThrottledAt(trace, index);
    if (!isGood(trace.outcome[index])) continue;
    second.accepted++;
    accepted++;
  }
  const full = [...seconds.values()].filter((second) => second.isThrottled).map((second) => second.accepted);
  const mean = (accepted * 1000) / Math.max(1000, at(trace.startMs, last) - at(trace.startMs, first));
  return Number(Math.max(mean, quantile(Float64Array.from(full).sort(), 0.5)).toPrecision(2));
}
