import { resolveSettings } from '../config/resolve.ts';
import type { BreakerSettings, Settings } from '../core/settings.ts';
import { breakerReasons } from './breaker-reasons.ts';
import { deriveSlots, deriveSlowAfter, deriveTimeouts, MIN_HEALTHY_CALLS, type Reason } from './derive.ts';
import { withKnownOutcomes } from './known-outcomes.ts';
import { notesOn } from './notes.ts';
import type { Profile } from './profile.ts';
import { deriveRecovery, MAX_COOLDOWN_MS, type Recovery } from './recovery.ts';
import { misjudged, type ReplayResult, replay, replayUnguarded } from './replay.ts';
import { injectedScenarios, observedScenarios, type Scenario } from './scenarios.ts';
import { searchBreaker } from './search.ts';
import type { Trace } from './trace.ts';

/** What the user knows that a log can't show. */
export interface StatedFacts {
  readonly callerTimeoutMs?: number | undefined;
  readonly recoveryMs?: number | undefined;
}

/** The results to hold any settings against: the default breaker and bulkhead under the same timeouts, and no guard. */
export interface Baselines {
  readonly defaults: ReplayResult;
  readonly noBreaker: ReplayResult;
}

/** The settings for one dependency, with their evidence. */
export interface Tuning {
  readonly settings: Settings;
  /** The reason for each value that the tuner chose, by its path in the settings, such as `timeout.read`. */
  readonly reasons: Readonly<Record<string, Reason>>;
  /** Replays of the log itself, with no injected fault. */
  readonly replay: Baselines & { readonly recommended: ReplayResult };
  /** What the user should know before relying on the settings. */
  readonly notes: readonly string[];
}

/** A count window fills at any call rate, so it is the safe choice when the rate is barely known. */
const CAUTIOUS_WINDOW = { calls: 20 };

/** Replays the baselines. There is no default timeout, so the default breaker runs under the given ones. */
export function baselines(trace: Trace, timeout: Settings['timeout']): Baselines {
  return { defaults: replay(trace, resolveSettings('defaults', { timeout })), noBreaker: replayUnguarded(trace) };
}

/** Works out one dependency's settings from its calls and their profile. */
export function tune(logged: Trace, profile: Profile, stated: StatedFacts = {}): Tuning {
  const trace = withKnownOutcomes(logged);
  const { connect, read, total } = deriveTimeouts(profile, stated.callerTimeoutMs);
  const slowAfter = deriveSlowAfter(profile, read.value);
  const slots = deriveSlots(profile);
  const recovery = deriveRecovery(profile.incidents, stated.recoveryMs, trace.cooldownMs);
  const start = resolveSettings('tuning', {
    timeout: { connect: connect.value, read: read.value, total: total.value },
    breaker: {
      window: CAUTIOUS_WINDOW,
      slow: slowAfter && { after: slowAfter.value },
      cooldown: { initial: recovery.cooldownsMs[0], max: Math.min(recovery.cooldownsMs[0] * 4, MAX_COOLDOWN_MS) },
    },
    bulkhead: { max: slots.value },
  });

  const found = profile.healthy.calls < MIN_HEALTHY_CALLS ? undefined : search(trace, profile, recovery, start);
  const settings = { ...start, breaker: found?.breaker ?? start.breaker };
  const results = { recommended: replay(trace, settings), ...baselines(trace, settings.timeout) };
  const reason = ({ basis, text }: Reason): Reason => ({ basis, text });
  return {
    settings,
    reasons: {
      'timeout.connect': reason(connect),
      'timeout.read': reason(read),
      'timeout.total': reason(total),
      ...breakerReasons(settings.breaker, profile, found?.tried, slowAfter && reason(slowAfter), reason(recovery)),
      'bulkhead.max': reason(slots),
      'bulkhead.queue': { basis: 'assumed', text: 'a call that finds no slot gets its fallback at once' },
    },
    replay: results,
    notes: notesOn(trace, profile, settings, results, stated.callerTimeoutMs),
  };
}

function search(trace: Trace, profile: Profile, recovery: Recovery, start: Settings): ReturnType<typeof searchBreaker> {
  const observed = observedScenarios(trace, profile.incidents);
  const injected = injectedScenarios(trace, profile, recovery.ms);
  const scoreOn = (scenarios: readonly Scenario[]) => (breaker: BreakerSettings) =>
    scenarios.reduce((sum, { trace, weight }) => sum + weight * misjudged(replay(trace, { ...start, breaker })), 0);
  return searchBreaker({
    start: start.breaker,
    profile,
    recovery,
    quickScore: scoreOn([...observed, ...injected]),
    fullScore: scoreOn([{ trace, weight: 1 }, ...injected]),
  });
}
