import { defaultVerdict, verdictOfStatus } from '../core/verdict.ts';
import type { Classification } from '../runtime/classify/classification.ts';
import type { Ending } from './exchange.ts';

const SEVERITY = { success: 0, ignored: 1, failure: 2 } as const;

function worse(a: number | undefined, b: number | undefined): number | undefined {
  if (a === undefined || b === undefined) return a ?? b;
  return SEVERITY[verdictOfStatus(b)] > SEVERITY[verdictOfStatus(a)] ? b : a;
}

/**
 * What one attempt's responses say about the upstream. A new request discards the earlier responses, because it may be
 * a redirect or an SDK's own retry. Of the responses since the latest request began, the worst counts.
 */
export class ResponseSummary {
  /** The headers of the latest response that was a failure. */
  headersOfFailure: Buffer[] | undefined;
  private status: number | undefined;
  /** Whether a connection or a body failed. */
  private broken = false;
  /** Whether a request was invalid, or its sender gave up early. Neither is the upstream's fault. */
  private clientError = false;
  private anySucceeded = false;

  requested(): void {
    this.status = undefined;
    this.broken = false;
    this.clientError = false;
  }

  responded(status: number, headers: Buffer[]): void {
    if (verdictOfStatus(status) === 'failure') this.headersOfFailure = headers;
    this.status = worse(this.status, status);
    this.anySucceeded ||= status < 400;
  }

  ended(ending: Ending): void {
    this.broken ||= ending === 'broken';
    this.clientError ||= ending === 'client-error';
  }

  /**
   * Classifies the whole attempt, given whether its work returned (`ok`) and the status of what it returned or threw.
   * `write` is the request that made a tracked write. If that request failed, no later read makes up for it.
   */
  classify(
    ok: boolean,
    statusOfResult: number | undefined,
    write: { readonly status: number | undefined } | undefined,
  ): Classification {
    const status = worse(worse(this.status, statusOfResult), write?.status);
    const byStatus = defaultVerdict(ok, status);
    const unanswered = write !== undefined && write.status === undefined && ok;
    if (this.broken || unanswered || defaultVerdict(true, status) === 'failure') return { status, verdict: 'failure' };
    if (!ok) return { status, verdict: this.clientError ? 'ignored' : byStatus };
    // Work that expects a 404 among its responses must still be able to succeed, or it could never pass a probe.
    const expected = this.anySucceeded && statusOfResult === undefined && (write?.status ?? 0) < 400;
    return { status, verdict: expected ? 'success' : byStatus };
  }
}
