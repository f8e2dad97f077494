/** A proxy, or a server without the route, answers these to any write. So even one of them needs confirming. */
export const GATEWAY_STATUSES: ReadonlySet<unknown> = new Set([403, 404, 405]);

const LENGTH = { gateway: 3, other: 5 };
/** How long a run lasts before it is first put to the test. See `Run.isTimeToTest`. */
const FIRST_TEST_MS = 600_000;

/** Different writes that were refused with the same status, with none accepted since the first. */
export class Run {
  readonly beganAtMs: number;
  private readonly length: number;
  private readonly ids = new Set<number>();
  private testAfterMs = FIRST_TEST_MS;

  constructor(kind: unknown, nowMs: number) {
    this.beganAtMs = nowMs;
    this.length = GATEWAY_STATUSES.has(kind) ? LENGTH.gateway : LENGTH.other;
  }

  /** Whether enough writes were refused to suggest that the upstream is at fault. */
  get established(): boolean {
    return this.ids.size >= this.length;
  }

  add(id: number): void {
    if (!this.established) this.ids.add(id);
  }

  /**
   * If the first writes of all ordering keys are bad, they look like a run for ever, and the good writes behind them are
   * never sent. So one of them is given up after ten minutes, and another each time that the run's age has tripled.
   */
  isTimeToTest(nowMs: number): boolean {
    const ageMs = nowMs - this.beganAtMs;
    if (ageMs < this.testAfterMs) return false;
    this.testAfterMs = 3 * ageMs;
    return true;
  }
}

/** The runs of refusals among some writes: those of one operation, or of a whole dependency. */
export class Runs {
  private readonly byKind = new Map<unknown, Run>();

  /** Whether any write was refused since the last one was accepted. */
  get open(): boolean {
    return this.byKind.size > 0;
  }

  /** The run of this kind of refusal, which is begun if there is none. */
  of(kind: unknown, nowMs: number): Run {
    const run = this.byKind.get(kind) ?? new Run(kind, nowMs);
    this.byKind.set(kind, run);
    return run;
  }

  /** Ends the runs. A write that was already under way when a run began says nothing about the upstream since. */
  accepted(sentAtMs: number): void {
    for (const [kind, run] of this.byKind) if (sentAtMs >= run.beganAtMs) this.byKind.delete(kind);
  }
}
