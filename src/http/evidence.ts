import { verdictOfStatus } from '../core/verdict.ts';
import type { Ending } from './exchange.ts';

const SEVERITY = { success: 0, ignored: 1, failure: 2 } as const;

/**
 * What a call's requests say of the upstream. A request supersedes all that was heard before it began, as a redirect or
 * an SDK's own retry does. Among requests that ran side by side, the worst answer stands.
 */
export class Evidence {
  requests = 0;
  status: number | undefined;
  /** Whether a connection or a body failed. */
  broken = false;
  /** Whether a request could not be sent as given, which is no fault of the upstream. */
  invalid = false;

  requested(): void {
    this.requests++;
    this.status = undefined;
    this.broken = false;
    this.invalid = false;
  }

  responded(status: number): void {
    if (this.status === undefined || SEVERITY[verdictOfStatus(status)] > SEVERITY[verdictOfStatus(this.status)]) {
      this.status = status;
    }
  }

  ended(ending: Ending): void {
    this.broken ||= ending === 'broken';
    this.invalid ||= ending === 'invalid';
  }
}
