import { formatDuration, parseDuration } from '../../config/duration.ts';
import { isDurationPath, valueAt } from '../../tuner/plan/paths.ts';
import type { Layout } from '../layout.ts';
import { namesOf } from './names.ts';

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

/** Where the `application.yml` that `tune` writes has a dependency's values. Their ids are Resilience4j's keys. */
export const LAYOUT: Layout = {
  sections(name, all): string[][] {
    const { instanceKey, clientKey } = namesOf(name, all);
    const modules = ['circuitbreaker', 'bulkhead', 'timelimiter'];
    return [...modules.map((module) => ['resilience4j', module, 'instances', instanceKey]), ['clients', clientKey]];
  },
  chooses: (id) => Object.hasOwn(PATHS, id) || ALSO_WRITTEN.includes(id),
  pinned(values, settings): Record<string, unknown> {
    const pairs = [...values].flatMap(([id, written]) =>
      (PATHS[id] ?? []).flatMap((path) => {
        // The replay's settings have only the shortest of the timeouts.
        const value = path.startsWith('timeout.') ? parseDuration(written as string) : valueAt(settings, path);
        if (Number.isFinite(value)) return [[path, value]];
        return written === undefined && !path.startsWith('breaker.window.') ? [[path, undefined]] : [];
      }),
    );
    return Object.fromEntries(pairs);
  },
  shown(path, value): { id: string; text: string | undefined } {
    const id = Object.keys(PATHS).find((key) => PATHS[key]?.includes(path)) ?? path;
    if (typeof value !== 'number') return { id, text: value };
    if (id.endsWith('RateThreshold')) return { id, text: String(Number((value * 100).toPrecision(12))) };
    return { id, text: isDurationPath(path) ? formatDuration(value) : String(value) };
  },
};
