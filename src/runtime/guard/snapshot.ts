import * as v from 'valibot';
import { ConfigError } from '../../config/error.ts';
import { quote } from '../../config/fields.ts';
import { forced, MAX_KEY_LENGTH, MAX_KEYS } from '../../config/schema.ts';
import type { Forced } from '../../core/settings.ts';
import { type BreakerSnapshot, INITIAL } from '../../core/snapshot.ts';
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
    outage: v.optional(v.object({ ageMs: amount, calls: amount })),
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

/** Takes a snapshot. Keys whose breaker is in the initial state are left out. */
export function takeSnapshot({ name, gate, clock, override }: Guard): Snapshot {
  const nowMs = clock.now();
  const keys = (gate.breakers.keys?.all() ?? [])
    .map(({ key, breaker }) => ({ key, breaker: breaker.snapshot(nowMs), ...ifForced(breaker.forced) }))
    .filter(({ breaker, forced }) => forced || breaker.state !== 'closed' || breaker.ramp || breaker.window.length > 0);
  return {
    v: SNAPSHOT_VERSION,
    dependency: name,
    takenAtMs: epochMs(clock),
    breaker: gate.breaker.snapshot(nowMs),
    ...ifForced(override),
    keys,
  };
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
