import { usualVerdict, type Verdict, verdictOfStatus } from '../core/verdict.ts';
import type { Ending } from './exchange.ts';

const SEVERITY = { success: 0, ignored: 1, failure: 2 } as const;

function worse(a: number | undefined, b: number | undefined): number | undefined {
  if (a === undefined || b === undefined) return a ?? b;
  return SEVERITY[verdictOfStatus(b)] > SEVERITY[verdictOfStatus(a)] ? b : a;
}

/**
 * What a call's requests say of the upstream. A request supersedes all that was heard before it began, as a redirect or
 * an SDK's own retry does. Of what was heard since, the worst stands.
 */
export class ResponseSummary {
  status: number | undefined;
  /** Those of the latest response that was a failure. */
  headersOfFailure: Buffer[] | undefined;
  /** Whether a connection or a body failed. */
  private broken = false;
  /** Whether a request could not be sent as given, or its sender gave up early: no fault of the upstream. */
  private excused = false;
  private anySucceeded = false;

  requested(): void {
    this.status = undefined;
    this.broken = false;
    this.excused = false;
  }

  responded(status: number, headers: Buffer[]): void {
    if (verdictOfStatus(status) === 'failure') this.headersOfFailure = headers;
    this.status = worse(this.status, status);
    this.anySucceeded ||= status < 400;
  }

  ended(ending: Ending): void {
    this.broken ||= ending === 'broken';
    this.excused ||= ending === 'excused';
  }

  /** The status and the usual verdict of the whole call, given how its work ended. No later read makes up for a failed `write`. */
  weigh(
    ok: boolean,
    statusOfResult: number | undefined,
    write: { readonly status: number | undefined } | undefined,
  ): { status: number | undefined; verdict: Verdict } {
    const status = worse(worse(this.status, statusOfResult), write?.status);
    const usual = usualVerdict(ok, status);
    const unanswered = write !== undefined && write.status === undefined && ok;
    if (this.broken || unanswered || usualVerdict(true, status) === 'failure') return { status, verdict: 'failure' };
    if (!ok) return { status, verdict: this.excused ? 'ignored' : usual };
    // Work that expects a 404 among its answers must still be able to succeed, or it could never pass a probe.
    const expected = this.anySucceeded && statusOfResult === undefined && (write?.status ?? 0) < 400;
    return { status, verdict: expected ? 'success' : usual };
  }
}
