import type { Status } from '../status.ts';

/** The process that is shown gives way to another once it has been silent for this long. */
const PATIENCE_MS = 5000;
/** A process that has not answered for this long is taken to be gone. */
const MEMORY_MS = 60_000;

/** A process's latest answer, and when it came by the reader's clock. */
export interface Heard {
  readonly status: Status;
  readonly atMs: number;
}

/** Workers of one cluster may share a name, and so may a process and its successor. */
export const identityOf = ({ instance, started }: Status): string => `${started} ${instance}`;

/**
 * The processes that answer at this address. Behind a load balancer they take turns, and the page stays with one.
 * A process that started after all the others had fallen silent is a restart. One that ran beside them is not.
 */
export class Processes {
  /** The process that the shown one has replaced, if the page saw that happen. */
  replaced: Status | undefined;
  private readonly heard = new Map<string, Heard>();
  private followed = '';

  /** The latest answer of the process to show. */
  get shown(): Heard | undefined {
    return this.heard.get(this.followed);
  }

  /** The latest answer of each process, in a steady order. */
  get all(): Status[] {
    return [...this.heard.values()].map(({ status }) => status);
  }

  follow(identity: string): void {
    if (!this.heard.has(identity) || identity === this.followed) return;
    this.followed = identity;
    this.replaced = undefined;
  }

  hear(status: Status, nowMs: number): void {
    const { heard, shown } = this;
    const identity = identityOf(status);
    // If the process that seemed to be replaced answers again, the new one was only added beside it.
    if (this.replaced && identityOf(this.replaced) === identity) this.replaced = undefined;
    const gone = heard.has(identity) ? [] : this.predecessorsOf(status);
    const isRestart = shown !== undefined && gone.includes(shown.status);
    for (const each of gone) heard.delete(identityOf(each));
    heard.set(identity, { status, atMs: nowMs });
    if (shown === undefined || isRestart || nowMs - shown.atMs > PATIENCE_MS) this.follow(identity);
    if (isRestart) this.replaced = shown.status;
    for (const [each, { atMs }] of heard) if (nowMs - atMs > MEMORY_MS) heard.delete(each);
  }

  /** The processes that a new one takes the place of: all, if all fell silent before it started, or else its namesakes that did. */
  private predecessorsOf({ instance, started }: Status): Status[] {
    const silent = this.all.filter(({ time }) => time <= started);
    return silent.length === this.heard.size ? silent : silent.filter((each) => each.instance === instance);
  }
}
