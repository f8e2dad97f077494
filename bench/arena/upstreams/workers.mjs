// Upstreams that take every call, and work on it whether or not its caller still waits.
// `poolAt(nowMs)` gives their `workers`, and the `speed` of each: at 1, a call takes its `latencyMs`.
import { Heap } from '../heap.mjs';

/** Each worker takes one call at a time, from a queue that has no limit. */
export function fifo(clock, poolAt) {
  const queue = new Heap();
  let busy = 0;

  function startWaiting() {
    const { workers, speed } = poolAt(clock.now());
    while (busy < workers && queue.size > 0) {
      const { call, answer } = queue.pop();
      busy++;
      clock.after(call.latencyMs / speed, () => {
        busy--;
        answer();
        startWaiting();
      });
    }
  }

  return (call, answer) => {
    queue.push(clock.now(), { call, answer });
    startWaiting();
  };
}

/** Every call starts at once, and all slow down alike when they outnumber the workers. */
export function processorSharing(clock, poolAt) {
  // All calls advance at one pace, so one figure tracks them: a call ends when `progressMs` reaches its key.
  const running = new Heap();
  let [progressMs, pace, updatedMs] = [0, 0, 0];
  let nextEnd;

  function advance() {
    progressMs += (clock.now() - updatedMs) * pace;
    updatedMs = clock.now();
  }

  function planNextEnd() {
    nextEnd?.cancel();
    if (running.size === 0) return;
    const { workers, speed } = poolAt(clock.now());
    pace = speed * Math.min(1, workers / running.size);
    nextEnd = clock.after((running.leastKey - progressMs) / pace, () => {
      advance();
      const answer = running.pop();
      answer();
      planNextEnd();
    });
  }

  return (call, answer) => {
    advance();
    running.push(progressMs + call.latencyMs, answer);
    planNextEnd();
  };
}

/** The two ways of sharing workers, by name. */
export const DISCIPLINES = { fifo, sharing: processorSharing };

/**
 * The calls that the workers could answer in time, if they were never idle and never worked for a caller who had left.
 * A call is taken or not before its length is known, since picking the short ones would beat the capacity.
 */
export function answerable(calls, poolAt, timeoutMs, meanLatencyMs) {
  let answered = 0;
  let freeMs = 0;
  for (const { atMs, latencyMs } of calls) {
    const startMs = Math.max(freeMs, atMs);
    const { workers, speed } = poolAt(startMs);
    if (startMs + meanLatencyMs / speed > atMs + timeoutMs) continue;
    freeMs = startMs + latencyMs / speed / workers;
    answered++;
  }
  return answered;
}
