import { OwnCalls } from './fleet-calls.ts';
import type { Transition } from './transition.ts';

const NEVER = Number.NEGATIVE_INFINITY;

/** What an instance has seen of the upstream for itself, as opposed to what its fleet has told it. */
export class Standing {
  readonly calls = new OwnCalls();
  /** Whether its own calls have opened the breaker, or failed as probes, since the breaker was last closed. */
  failing = false;
  /**
   * Whether it has been failing while another instance reached the upstream. It may be cut off, so from now on only
   * its own probes close its breaker.
   */
  cutOff = false;
  /** Its rounds of probes that have failed since the breaker was last closed. */
  failedRounds = 0;
  /** Whether it has failed a round under the fleet's present opening. */
  hasFailedRound = false;
  /** When the breaker last opened for a reason other than following the fleet. */
  openedAtMs = NEVER;
  voteUntilMs = NEVER;
  /** When the fleet last closed the breaker although its own calls had been failing. */
  private overruledAtMs = NEVER;

  /** Notes a transition. `voteMs` is how long a vote lasts if this casts one, and 0 if the instance has no vote. */
  onStateChange({ to, reason }: Transition, voteMs: number, nowMs: number): void {
    const isImposed = reason === 'forced' || reason === 'restored';
    if (to === 'closed' || isImposed) {
      this.overruledAtMs = reason === 'fleet' && this.failing ? nowMs : NEVER;
      this.failing = false;
      this.cutOff = false;
      this.failedRounds = 0;
      this.withdrawVote();
      if (to !== 'closed') this.openedAtMs = nowMs;
    } else if (to === 'open' && reason !== 'fleet') {
      this.openedAtMs = nowMs;
      if (voteMs === 0) return;
      this.failing = true;
      this.cutOff ||= this.calls.answeredAtMs < this.overruledAtMs;
      this.hasFailedRound = reason === 'probe-failed' || reason === 'probe-slow';
      this.failedRounds += Number(this.hasFailedRound);
      this.voteUntilMs = nowMs + voteMs;
    }
  }

  withdrawVote(): void {
    this.voteUntilMs = NEVER;
    this.hasFailedRound = false;
  }
}
