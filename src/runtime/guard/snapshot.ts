import * as v from 'valibot';
import { ConfigError } from '../../config/error.ts';
import { quote } from '../../config/fields.ts';
import { forced, MAX_KEY_LENGTH, MAX_KEYS } from '../../config/schema.ts';
import { BROWNOUT_TEST } from '../../core/failure-runs.ts';
import type { BreakerSettings, Forced } from '../../core/settings.ts';
import { type BreakerSnapshot, INITIAL } from '../../core/snapshot.ts';
import type { Bucket } from '../../core/window.ts';
import { epochMs } from '../platform/system-clock.ts';
import type { Guard } from './guard.ts';

/** The version of the snapshots that this release takes. It restores them and every earlier one. */
export const SNAPSHOT_VERSION = 1;

/** The state of a dependency's breakers at one moment, as plain JSON. */
export interface Snapshot {
  readonly v: number;
  readonly dependency: string;
  /** In epoch milliseconds. */
  readonly takenAtMs: number;
  readonly breaker: BreakerSnapshot;
  /** Set by `force()`, and not by the option. */
  readonly forced?: Forced | undefined;
  readonly keys: readonly {
    readonly key: string;
    readonly breaker: BreakerSnapshot;
    readonly forced?: Forced | undefined;
  }[];
}

const amount = v.pipe(v.number(), v.finite(), v.minValue(0));
const whole = v.pipe(amount, v.integer(), v.maxValue(2 ** 31));
const bucket = v.pipe(
  v.strictTuple([amount, whole, whole, whole]),
  v.check(([, calls, failures, slow]) => failures <= calls && slow <= calls),
);
const learned = v.optional(
  v.object({
    latency: v.optional(v.object({ meanMs: amount, peakMs: amount })),
    backgroundFailureRate: v.optional(v.pipe(amount, v.maxValue(1))),
    outagesMs: v.optional(v.array(v.pipe(amount, v.minValue(1)))),
    outage: v.optional(
      v.object({ ageMs: amount, calls: amount, probeAgeMs: v.optional(amount), costlyProbes: v.optional(whole) }),
    ),
    easing: v.optional(v.object({ share: v.pipe(amount, v.maxValue(1)), holdMs: amount, relapses: whole })),
  }),
);
const breakerSnapshot = v.variant('state', [
  v.object({
    state: v.literal('closed'),
    window: v.array(bucket),
    ramp: v.optional(v.object({ ageMs: amount, credit: v.pipe(amount, v.maxValue(1)) })),
    learned,
  }),
  v.object({ state: v.literal('open'), failedRounds: whole, leftMs: amount, learned }),
  v.object({ state: v.literal('half-open'), failedRounds: whole, succeeded: whole, learned }),
]);
const held = { breaker: breakerSnapshot, forced: v.optional(forced) };
const schema = v.object({
  v: v.literal(SNAPSHOT_VERSION),
  dependency: v.string(),
  takenAtMs: amount,
  ...held,
  keys: v.pipe(
    v.array(v.object({ key: v.pipe(v.string(), v.maxLength(MAX_KEY_LENGTH)), ...held })),
    v.maxLength(MAX_KEYS),
  ),
});

/** Takes a snapshot. There may be thousands of keys, so those with nothing worth keeping are left out. */
export function takeSnapshot({ name, gate, clock, override }: Guard): Snapshot {
  const nowMs = clock.now();
  const keys = (gate.breakers.keys?.all() ?? []).flatMap(({ key, breaker }) => {
    const kept = worthKeeping(breaker.snapshot(nowMs), breaker.settings);
    return kept || breaker.forced ? [{ key, breaker: kept ?? INITIAL, ...ifForced(breaker.forced) }] : [];
  });
  return {
    v: SNAPSHOT_VERSION,
    dependency: name,
    takenAtMs: epochMs(clock),
    breaker: gate.breaker.snapshot(nowMs),
    ...ifForced(override),
    keys,
  };
}

/** The part of a key's snapshot that could change a decision, if there is any. */
function worthKeeping(snapshot: BreakerSnapshot, settings: BreakerSettings): BreakerSnapshot | undefined {
  if (snapshot.state !== 'closed' || snapshot.ramp) return snapshot;
  if (settings.mode === 'auto') {
    const window = latestTrouble(snapshot.window);
    return window.length > 0 || snapshot.learned?.outagesMs ? { ...snapshot, window } : undefined;
  }
  // A window that stretches holds its last successes for ever. Once they are older than its span, they can go.
  const spanMs = 'time' in settings.window ? settings.window.time : Number.POSITIVE_INFINITY;
  return snapshot.window.some(([ageMs, , failures, slow]) => ageMs < spanMs || failures + slow > 0)
    ? snapshot
    : undefined;
}

/**
 * The calls since a self-tuning breaker's most patient CUSUM test last stood at zero. The successes before then have
 * made up for every failure, so no earlier call can help to open it.
 */
function latestTrouble(window: readonly Bucket[]): readonly Bucket[] {
  let score = 0;
  let first = 0;
  for (const [index, [, calls, failures]] of window.entries()) {
    score = Math.max(0, score + failures - (calls - failures) * BROWNOUT_TEST.credit);
    if (score === 0) first = index + 1;
  }
  return window.slice(first);
}

function ifForced(state: Forced | undefined): { forced?: Forced } {
  return state === undefined ? {} : { forced: state };
}

/**
 * Restores every breaker from a snapshot, aged by the time since it was taken. An invalid snapshot throws and changes
 * nothing.
 */
export function restoreSnapshot(guard: Guard, given: unknown): void {
  const { gate, clock } = guard;
  const snapshot = checked(guard.name, given);
  const nowMs = clock.now();
  const ageMs = Math.max(0, epochMs(clock) - snapshot.takenAtMs);
  guard.force(snapshot.forced);
  gate.breaker.restore(snapshot.breaker, ageMs, 'restored', nowMs);

  const listed = new Set(snapshot.keys.map(({ key }) => key));
  const unlisted = (gate.breakers.keys?.all() ?? []).filter(({ key }) => !listed.has(key));
  for (const entry of [
    ...unlisted.map(({ key }) => ({ key, breaker: INITIAL, forced: undefined })),
    ...snapshot.keys,
  ]) {
    const { breaker } = gate.breakers.keyed(entry.key, nowMs);
    breaker.force(entry.forced, nowMs);
    breaker.restore(entry.breaker, ageMs, 'restored', nowMs);
  }
  guard.watchCooldowns();
  guard.fillSlots();
}

function checked(name: string, given: unknown): Snapshot {
  const refusal = (problem: string): ConfigError => new ConfigError(`${name}: the snapshot ${problem}`);
  if (typeof given === 'string') throw refusal('is text; give it to JSON.parse() first');
  const version = (given as Partial<Snapshot>).v;
  if (typeof version === 'number' && version > SNAPSHOT_VERSION) {
    throw refusal(`has version ${version}, and this release reads up to ${SNAPSHOT_VERSION}; upgrade Switchgear`);
  }
  const { success, output, issues } = v.safeParse(schema, given, { abortEarly: true });
  if (!success) {
    const [issue] = issues;
    throw refusal(
      `has ${quote(issue.input)} as ${v.getDotPath(issue) ?? 'its content'}; give what snapshot() returned`,
    );
  }
  if (output.dependency !== name) throw refusal(`is of ${quote(output.dependency)}; give each dependency its own`);
  return output;
}
