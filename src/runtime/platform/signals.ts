import { addAbortListener } from 'node:events';

/** A call that its caller's signal can cancel. */
export interface Cancellable {
  cancel(reason: unknown): void;
}

interface Watch {
  readonly calls: Set<Cancellable>;
  readonly listener: Disposable;
}

// A signal gets one listener however many calls share it, which avoids Node's MaxListenersExceededWarning.
const watches = new WeakMap<AbortSignal, Watch>();

/** Cancels the call when the signal aborts. */
export function watchSignal(signal: AbortSignal, call: Cancellable): void {
  let watch = watches.get(signal);
  if (watch === undefined) {
    const calls = new Set<Cancellable>();
    const listener = addAbortListener(signal, () => {
      for (const each of calls) each.cancel(signal.reason);
    });
    watch = { calls, listener };
    watches.set(signal, watch);
  }
  watch.calls.add(call);
}

/** Undoes `watchSignal`, and takes the listener off with the last call. */
export function unwatchSignal(signal: AbortSignal, call: Cancellable): void {
  const watch = watches.get(signal);
  if (watch === undefined || !watch.calls.delete(call) || watch.calls.size > 0) return;
  watches.delete(signal);
  watch.listener[Symbol.dispose]();
}
