import { formatDuration } from '../../config/duration.ts';
import { isDurationPath, valueAt } from '../../tuner/plan/paths.ts';
import type { Layout } from '../layout.ts';
import { namesOf } from './names.ts';
import { springValue } from './users-values.ts';

/** The tuner's path for each key that it decides. */
const PATHS: Readonly<Record<string, readonly string[]>> = {
  connectTimeout: ['timeout.connect'],
  readTimeout: ['timeout.read'],
  timeoutDuration: ['timeout.total'],
  slidingWindowSize: ['breaker.window.calls', 'breaker.window.time'],
  slidingWindowType: ['breaker.window.calls', 'breaker.window.time'],
  minimumNumberOfCalls: ['breaker.minCalls'],
  failureRateThreshold: ['breaker.failureRate'],
  slowCallDurationThreshold: ['breaker.slow.after'],
  slowCallRateThreshold: ['breaker.slow.rate'],
  waitDurationInOpenState: ['breaker.cooldown.initial'],
  exponentialBackoffMultiplier: ['breaker.cooldown.factor'],
  enableExponentialBackoff: ['breaker.cooldown.factor'],
  exponentialMaxWaitDurationInOpenState: ['breaker.cooldown.max'],
  permittedNumberOfCallsInHalfOpenState: ['breaker.probes'],
  maxConcurrentCalls: ['bulkhead.max'],
};

const ALSO_WRITTEN = [
  'maxWaitDurationInHalfOpenState',
  'maxWaitDuration',
  'ignoreExceptions',
  'ignoreExceptionPredicate',
  'recordExceptions',
];

/** The keys that `tune` never writes, though they decide what the breaker does. */
const UNTUNED = [
  'enableRandomizedWait',
  'randomizedWaitFactor',
  'automaticTransitionFromOpenToHalfOpenEnabled',
  'transitionToStateAfterWaitDuration',
  'initialState',
];

/** Where the `application.yml` that `tune` writes has a dependency's values. Their ids are Resilience4j's keys. */
export const LAYOUT: Layout = {
  sections(name, all): string[][] {
    const { instanceKey, clientKey } = namesOf(name, all);
    const modules = ['circuitbreaker', 'bulkhead', 'timelimiter'];
    return [...modules.map((module) => ['resilience4j', module, 'instances', instanceKey]), ['clients', clientKey]];
  },
  chooses: (id) => Object.hasOwn(PATHS, id) || ALSO_WRITTEN.includes(id) || UNTUNED.includes(id),
  isAlwaysKept: (id) => UNTUNED.includes(id),
  pinned(values, settings): Record<string, unknown> {
    const pairs = [...values].flatMap(([id, written]) =>
      (PATHS[id] ?? []).flatMap((path) => {
        // The replay's settings leave out a timeout that a shorter one hides.
        const value = path.startsWith('timeout.') ? springValue(id, written) : valueAt(settings, path);
        if (Number.isFinite(value)) return [[path, value]];
        return written === undefined && !path.startsWith('breaker.window.') ? [[path, undefined]] : [];
      }),
    );
    // Resilience4j refuses back-off beside a randomised wait.
    const isRandom = springValue('enableRandomizedWait', values.get('enableRandomizedWait')) === true;
    return Object.fromEntries(isRandom ? [...pairs, ['breaker.cooldown.factor', 1]] : pairs);
  },
  shown(path, value): { id: string; text: string | undefined } {
    // A bulkhead that lets calls wait has a queue of no given length.
    if (path === 'bulkhead.queue') return { id: 'maxWaitDuration', text: value === 0 ? formatDuration(0) : 'a wait' };
    const id = Object.keys(PATHS).find((key) => PATHS[key]?.includes(path)) ?? path;
    if (typeof value !== 'number') return { id, text: value };
    if (id.endsWith('RateThreshold')) return { id, text: String(Number((value * 100).toPrecision(12))) };
    return { id, text: isDurationPath(path) ? formatDuration(value) : String(value) };
  },
};
