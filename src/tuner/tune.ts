import { DEFAULTS } from '../config/defaults.ts';
import { resolveSettings } from '../config/resolve.ts';
import type { BreakerSettings, Settings } from '../core/settings.ts';
import { deriveSlots, deriveSlowAfter, deriveTimeouts, MIN_HEALTHY_CALLS, type Reason } from './derive.ts';
import { showCount, showShare, showTime } from './figures.ts';
import type { Profile } from './profile.ts';
import { deriveRecovery, MAX_COOLDOWN_MS, type Recovery } from './recovery.ts';
import { misjudged, type ReplayResult, replay, replayUnguarded, withKnownOutcomes } from './replay.ts';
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
    notes: notesOn(profile, settings, results, stated),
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

function breakerReasons(
  { window, minCalls, slow, cooldown, probes }: BreakerSettings,
  { callsPerSecond, backgroundFailureRate, incidents }: Profile,
  tried: number | undefined,
  slowAfter: Reason | undefined,
  recovery: Reason,
): Record<string, Reason> {
  const searched = (text: string): Reason =>
    tried === undefined
      ? { basis: 'assumed', text: 'a cautious value; too few calls to search' }
      : { basis: 'measured', text };
  const replayed = incidents.length > 0 ? 'the log and injected faults' : "injected faults in the log's traffic";
  const background = `${showShare(backgroundFailureRate)} of calls fail outside incidents`;
  const backOff =
    cooldown.max === cooldown.initial
      ? 'a failed probe would cost more good calls with back-off'
      : 'backing off cost little in replay';
  return {
    [`breaker.window.${'calls' in window ? 'calls' : 'time'}`]: searched(
      `the best of ${tried} candidates replayed on ${replayed}`,
    ),
    'breaker.minCalls': searched(
      `reached in ${showTime((minCalls * 1000) / callsPerSecond.quiet)} at the quiet rate of ${callsPerSecond.quiet} calls/s`,
    ),
    'breaker.failureRate': searched(`chosen by replay; ${background}`),
    ...(slow &&
      slowAfter && {
        'breaker.slow.after': slowAfter,
        'breaker.slow.rate': { basis: 'assumed', text: 'the default: only a general slowdown opens it' },
      }),
    'breaker.cooldown.initial': recovery,
    'breaker.cooldown.factor': searched(backOff),
    'breaker.cooldown.max': searched(
      cooldown.max === cooldown.initial ? 'every wait is as long as the first' : 'chosen by replay, with the factor',
    ),
    'breaker.cooldown.jitter': { basis: 'assumed', text: 'the default; it keeps instances from probing together' },
    'breaker.probes': searched(
      probes < DEFAULTS.probes ? `more would often fail a round, as ${background}` : 'chosen by replay',
    ),
  };
}

function notesOn(profile: Profile, { timeout }: Settings, results: Tuning['replay'], stated: StatedFacts): string[] {
  const { healthy, existingTimeoutMs, refused, incidents } = profile;
  const notes = [
    healthy.calls < MIN_HEALTHY_CALLS &&
      `Too little data to tune: ${showCount(healthy.calls, 'healthy call')}, where ${MIN_HEALTHY_CALLS} are needed. These settings are cautious ones; tune again on a longer log.`,
    stated.callerTimeoutMs !== undefined &&
      healthy.latencyMs.p999 > timeout.total &&
      `Healthy calls can't all fit in the caller's ${showTime(stated.callerTimeoutMs)}: their p99 is ${showTime(healthy.latencyMs.p99)} and p99.9 is ${showTime(healthy.latencyMs.p999)}, so the total timeout cuts some.`,
    existingTimeoutMs !== undefined &&
      `Failures pile up at ${showTime(existingTimeoutMs)}, which looks like a timeout already in force. Their true latency is unknown.`,
    refused > 0 &&
      `${showCount(refused, 'call')} had been refused. The replay takes each to end like the next call that was sent.`,
    incidents.length === 0 &&
      'The log holds no incident, so the comparison shows only what these settings cost in calm traffic.',
    incidents.length > 0 &&
      misjudged(results.recommended) > misjudged(results.noBreaker) &&
      'On this log, these settings misjudge more calls than no breaker does. Its incidents may be too short or too mild for a breaker to help.',
  ];
  return notes.filter((note) => note !== false);
}
