import type { Detail } from './verdict.ts';

/** As many bits as a small integer has. */
const KEPT = 30;

/** What kind some failures were. Each field is left out if it has nothing to say. */
export interface FailureKinds {
  /** How many of the failures were timeouts. Of more than 30, this is estimated from the last 30. */
  readonly timeouts?: number | undefined;
  /** The HTTP status of the last failure that was no timeout. */
  readonly status?: number | undefined;
}

/** Remembers what a breaker's latest failures were like, so that an incident can tell errors from timeouts. */
export class LatestFailures {
  /** A bit for each failure, with the latest lowest. It is set for a timeout. */
  private timedOut = 0;
  private known = 0;
  private status: number | undefined;

  add({ timedOut, status }: Detail): void {
    this.timedOut = ((this.timedOut << 1) | (timedOut ? 1 : 0)) & (2 ** KEPT - 1);
    this.known = Math.min(this.known + 1, KEPT);
    if (!timedOut) this.status = status;
  }

  /** The kinds of the last so many failures. */
  kindsOf(failures: number): FailureKinds {
    const { status } = this;
    const seen = Math.min(failures, this.known);
    let timeouts = 0;
    for (let bit = 0; bit < seen; bit++) timeouts += (this.timedOut >> bit) & 1;
    return {
      ...(timeouts > 0 && { timeouts: Math.round((timeouts / seen) * failures) }),
      ...(timeouts < seen && status !== undefined && { status }),
    };
  }
}
