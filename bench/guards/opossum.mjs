import { EventEmitter } from 'node:events';
import CircuitBreaker from 'opossum';
import { SETTINGS } from './settings.mjs';

const { timeoutMs, slots, windowMs, minCalls, failureRate, cooldownMs } = SETTINGS;
const BUCKETS = 10;

// One timer turns every breaker's window, which is opossum's own remedy for the cost of many breakers.
const rotateBucketController = new EventEmitter().setMaxListeners(0);
setInterval(() => rotateBucketController.emit('rotate'), windowMs / BUCKETS).unref();

export const isOpenError = (error) => error.code === 'EOPENBREAKER';

export function guard(work, { name, fallback }) {
  const breaker = new CircuitBreaker(work, {
    name,
    timeout: timeoutMs,
    capacity: slots,
    rollingCountTimeout: windowMs,
    rollingCountBuckets: BUCKETS,
    rotateBucketController,
    volumeThreshold: minCalls,
    errorThresholdPercentage: failureRate * 100,
    resetTimeout: cooldownMs,
    // Switchgear keeps neither.
    rollingPercentilesEnabled: false,
    enableSnapshots: false,
  });
  if (fallback) breaker.fallback(fallback);
  return () => breaker.fire();
}
