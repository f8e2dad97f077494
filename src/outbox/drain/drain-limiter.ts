import type { OutboxSettings } from '../settings.ts';

/** What the drain can see of its dependency. */
export interface Load {
  readonly state: 'closed' | 'open' | 'half-open';
  /** How long suspects wait after one of them has failed as a probe. */
  readonly cooldownMs: number;
  readonly active: number;
  readonly max: number;
}

/**
 * How many writes may be sent now, whether suspects (writes that have failed before) may be among them, and how soon
 * that may change.
 */
export interface Allowance {
  readonly room: number;
  readonly suspects: boolean;
  readonly waitMs: number;
}

/**
 * What an attempt showed of the upstream: it accepted the write, refused just that write, is refusing every write, or
 * failed in some other way.
 */
export type Health = 'accepted' | 'refused' | 'refusing-all' | 'failed';

/** How soon to look again at a bulkhead that has no room. */
const LOOK_AGAIN_MS = 100;
/** After failures in a row, the drain rests for up to this many times `backoff.initial`. */
const MAX_REST = 5;
/** The most writes that may be sent above the rate in one go. */
const MAX_CREDIT = 50;

/** A run of failures. */
interface Streak {
  failures: number;
  lastAtMs: number;
}

/**
 * Decides how fast a process drains: a token bucket for the rate, slow start for the writes under way, and a rest after
 * failures. It takes the time as an argument.
 */
export class DrainLimiter {
  private readonly settings: OutboxSettings;
  private sending = 0;
  /** How many writes may be under way: one after any trouble, and one more with each that succeeds. */
  private window = 1;
  private tokens = 1;
  private credit = 0;
  private countedAtMs: number;
  /** Suspects are writes that have failed before. They have a streak of their own, so that they can't hold others up. */
  private readonly streaks: Record<'usual' | 'suspect', Streak> = {
    usual: { failures: 0, lastAtMs: 0 },
    suspect: { failures: 0, lastAtMs: 0 },
  };
  private refusedAllAtMs = Number.NEGATIVE_INFINITY;
  private halfOpenSinceMs: number | undefined;

  constructor(settings: OutboxSettings, nowMs: number) {
    this.settings = settings;
    this.countedAtMs = nowMs;
  }

  allowance({ state, cooldownMs, active, max }: Load, nowMs: number): Allowance {
    const { rate, backoff } = this.settings;
    const { usual, suspect } = this.streaks;
    const burst = Math.max(1, rate / 10);
    this.tokens = Math.min(burst, this.tokens + ((nowMs - this.countedAtMs) * rate) / 1000);
    this.countedAtMs = nowMs;
    this.window = state === 'closed' ? Math.min(this.window, Math.max(1, Math.floor(max / 4))) : 1;
    this.halfOpenSinceMs = state === 'half-open' ? (this.halfOpenSinceMs ?? nowMs) : undefined;
    const none = (waitMs: number): Allowance => ({ room: 0, suspects: false, waitMs });

    // Live calls get the first chance to probe: a read that fails costs nothing, and a write may end up in doubt.
    const graceUntilMs = (this.halfOpenSinceMs ?? Number.NEGATIVE_INFINITY) + backoff.initial;
    const readyAtMs = Math.max(this.restUntilMs(usual), graceUntilMs, this.refusedAllAtMs + backoff.initial);
    if (nowMs < readyAtMs) return none(readyAtMs - nowMs);
    if (state === 'open') return none(backoff.initial);
    const allowed = Math.floor(this.tokens) + this.credit;
    if (allowed < 1) return none(((1 - this.tokens) * 1000) / rate);
    // The last quarter of the bulkhead is for live calls alone.
    const slots = Math.max(1, Math.floor(max * 0.75)) - active;
    const room = Math.min(slots, this.window - this.sending, allowed);
    if (room <= 0) return none(LOOK_AGAIN_MS);

    // A suspect's failed probe doesn't reopen the breaker, so it is the suspects that sit out the cooldown.
    const coolsOff = state === 'half-open' && suspect.failures > 0;
    const suspectsAtMs = coolsOff ? suspect.lastAtMs + cooldownMs : this.restUntilMs(suspect);
    const suspects = nowMs >= suspectsAtMs;
    return { room, suspects, waitMs: suspects ? Number.POSITIVE_INFINITY : suspectsAtMs - nowMs };
  }

  /**
   * A write was queued only to keep its order. It would have been sent live, so one write may be sent above the rate.
   * Without that, a key that is busier than the rate would never leave the outbox.
   */
  addCredit(): void {
    this.credit = Math.min(this.credit + 1, MAX_CREDIT);
  }

  began(): void {
    this.sending++;
    if (this.credit > 0) this.credit--;
    else this.tokens--;
  }

  /** `health` is undefined if the write was not sent after all. */
  ended(health: Health | undefined, suspect: boolean, nowMs: number): void {
    this.sending--;
    if (health === undefined) return;
    const streak = this.streaks[suspect ? 'suspect' : 'usual'];
    if (health !== 'refused') this.window = health === 'accepted' ? this.window + 1 : 1;
    if (health === 'refusing-all') this.refusedAllAtMs = nowMs;
    streak.failures = health === 'failed' ? streak.failures + 1 : 0;
    streak.lastAtMs = nowMs;
  }

  private restUntilMs({ failures, lastAtMs }: Streak): number {
    if (failures < 2) return Number.NEGATIVE_INFINITY;
    return lastAtMs + Math.min(2 ** (failures - 2), MAX_REST) * this.settings.backoff.initial;
  }
}
