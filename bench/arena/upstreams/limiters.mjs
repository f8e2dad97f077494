// A limiter is a function `(call, nowMs)` that says whether the upstream accepts the call.
// `capacityAt(nowMs)` is in calls a second, and a call that is turned away uses none of it.
import { Heap } from '../heap.mjs';

/** A token bucket that starts full, and holds `burstSeconds` of capacity but at least three tokens. */
export function tokenBucket(capacityAt, burstSeconds) {
  let tokens = Number.POSITIVE_INFINITY;
  let filledMs = 0;
  return (_, nowMs) => {
    const capacity = capacityAt(nowMs);
    tokens = Math.min(Math.max(3, capacity * burstSeconds), tokens + (capacity * (nowMs - filledMs)) / 1000);
    filledMs = nowMs;
    if (tokens < 1) return false;
    tokens--;
    return true;
  };
}

/** Accepts the first calls of each second. */
export function fixedWindow(capacityAt) {
  let [second, accepted] = [0, 0];
  return (_, nowMs) => {
    if (Math.floor(nowMs / 1000) !== second) [second, accepted] = [Math.floor(nowMs / 1000), 0];
    if (accepted >= capacityAt(nowMs)) return false;
    accepted++;
    return true;
  };
}

/** Accepts a call while fewer than `workersAt(nowMs)` are being worked on. */
export function concurrencyCap(workersAt) {
  const endings = new Heap();
  return (call, nowMs) => {
    while (endings.leastKey <= nowMs) endings.pop();
    if (endings.size >= workersAt(nowMs)) return false;
    endings.push(nowMs + call.latencyMs, call);
    return true;
  };
}

/** Accepts at random, with the chance that brings the load of about the last second down to the capacity. */
export function randomShedding(capacityAt) {
  let [load, seenMs] = [0, 0];
  return (call, nowMs) => {
    load = load * Math.exp((seenMs - nowMs) / 1000) + 1;
    seenMs = nowMs;
    return call.luck < capacityAt(nowMs) / load;
  };
}
