import type { OutboxSettings } from './settings.ts';

/** What the drain can see of its dependency. */
export interface Load {
  readonly state: 'closed' | 'open' | 'half-open';
  readonly probeFree: boolean;
  readonly active: number;
  readonly max: number;
}

/** How many writes may be sent now; with none, when to ask again. */
export interface Allowance {
  readonly room: number;
  readonly waitMs: number;
}

/** How soon to look again at a breaker or a bulkhead that has no room. */
const LOOK_AGAIN_MS = 100;
/** After failures in a row, the drain rests for up to this many first back-offs. */
const MAX_REST = 5;
/** The most writes that may be sent above the rate in one go. */
const MAX_CREDIT = 50;

/** Decides how fast a process drains. It takes the time as an argument. */
export class Pace {
  private readonly settings: OutboxSettings;
  private sending = 0;
  /** How many writes may be under way: one after any trouble, and one more with each that succeeds. */
  private window = 1;
  private tokens = 1;
  private countedAtMs: number;
  private failuresInARow = 0;
  private restUntilMs = 0;
  private halfOpenSinceMs: number | undefined;

  constructor(settings: OutboxSettings, nowMs: number) {
    this.settings = settings;
    this.countedAtMs = nowMs;
  }

  allowance({ state, probeFree, active, max }: Load, nowMs: number): Allowance {
    const { rate, backoff } = this.settings;
    const burst = Math.max(1, rate / 10);
    if (this.tokens < burst) this.tokens = Math.min(burst, this.tokens + ((nowMs - this.countedAtMs) * rate) / 1000);
    this.countedAtMs = nowMs;
    this.window = state === 'closed' ? Math.min(this.window, Math.max(1, Math.floor(max / 4))) : 1;
    this.halfOpenSinceMs = state === 'half-open' ? (this.halfOpenSinceMs ?? nowMs) : undefined;

    // Live calls get the first chance to probe: a read that fails costs nothing, and a write may end up in doubt.
    const readyAtMs = Math.max(this.restUntilMs, (this.halfOpenSinceMs ?? Number.NEGATIVE_INFINITY) + backoff.initial);
    if (nowMs < readyAtMs) return { room: 0, waitMs: readyAtMs - nowMs };
    if (state !== 'closed' && !probeFree) return { room: 0, waitMs: backoff.initial };
    if (this.tokens < 1) return { room: 0, waitMs: ((1 - this.tokens) * 1000) / rate };
    // The last quarter of the bulkhead is for live calls alone.
    const slots = Math.max(1, Math.floor(max * 0.75)) - active;
    return {
      room: Math.max(0, Math.min(slots, this.window - this.sending, Math.floor(this.tokens))),
      waitMs: LOOK_AGAIN_MS,
    };
  }

  /**
   * A write was queued only to keep its order. It would have been sent live, so it may be sent above the rate. Else a key
   * that is busier than the rate would never leave the outbox.
   */
  heldBack(): void {
    this.tokens = Math.min(this.tokens + 1, Math.max(this.tokens, MAX_CREDIT));
  }

  began(): void {
    this.sending++;
    this.tokens--;
  }

  /** `healthy` is whether the upstream dealt with the write, or undefined if it was not asked. */
  ended(healthy: boolean | undefined, nowMs: number): void {
    this.sending--;
    if (healthy === undefined) return;
    this.window = healthy ? this.window + 1 : 1;
    this.failuresInARow = healthy ? 0 : this.failuresInARow + 1;
    const rests = this.failuresInARow < 2 ? 0 : Math.min(2 ** (this.failuresInARow - 2), MAX_REST);
    this.restUntilMs = nowMs + rests * this.settings.backoff.initial;
  }
}

/** The wait before a write's next attempt. `chance` shortens it by up to half, so that writes don't return in step. */
export function backoffMs({ backoff }: OutboxSettings, attempts: number, chance: number): number {
  return Math.ceil(Math.min(backoff.initial * 2 ** (attempts - 1), backoff.max) * (1 - chance / 2));
}
