import { quote } from '../../config/fields.ts';
import { ReadWatch } from '../call/read-watch.ts';
import type { AttemptHandle } from '../call/transport.ts';
import { UpstreamFailedError } from '../errors/errors.ts';
import { isThenable } from '../platform/within.ts';
import type { Handover } from './handover.ts';
import { isIterable, Source } from './source.ts';

/**
 * The work of one attempt at a stream: it starts the user's `work`, and hands on the items of its iterable to their end.
 * So the attempt's slot, signal, scope and total timeout last as long as the stream does. It gives the iterable.
 */
export async function pump(attempt: AttemptHandle, work: () => unknown, handover: Handover): Promise<unknown> {
  const { signal } = attempt.context;
  const reads = new ReadWatch(attempt, attempt.timeout.read);
  const started = work();
  // A Node stream needs its error listener before anything is awaited.
  const iterable = isThenable(started) ? await started : started;
  if (!isIterable(iterable)) {
    // Not thrown, because that would blame the upstream, and a fallback would hide the mistake.
    return attempt.cancel(
      notIterable(attempt.guard.name, 'the work', iterable, 'an async iterable, such as response.body'),
    );
  }
  const source = new Source(iterable);
  const close = (): unknown => source.close();
  signal.addEventListener('abort', close);
  try {
    while (!signal.aborted) {
      const { done, value } = await source.next();
      if (done || signal.aborted) break;
      checkResponse(attempt, iterable);
      reads.onItem();
      handover.give(value);
      reads.awaitCaller();
      await handover.untilWanted();
      reads.awaitUpstream();
    }
  } catch (error) {
    close();
    throw error;
  } finally {
    signal.removeEventListener('abort', close);
    // An attempt that was cut short keeps its slot until its source has stopped.
    if (signal.aborted) await close();
  }
  return iterable;
}

/** The error for something that should have given a stream's items. */
export function notIterable(dependency: string, culprit: string, value: unknown, fix: string): TypeError {
  return new TypeError(`${dependency}: ${culprit} of a stream gave ${quote(value)}; give ${fix}`);
}

/** The body of a response such as a 503 is an error page, and must not pass for items, in mid-stream either. */
function checkResponse({ transport, guard }: AttemptHandle, iterable: unknown): void {
  const { verdict, status } = transport.classify(true, iterable);
  if (verdict === 'failure') throw new UpstreamFailedError(guard.name, status, iterable);
}
