import { isDurationKey } from '../tuned.ts';
import { CLIENTS } from './clients.ts';
import type { Dependency } from './dependency.ts';

/** A setting that may be written. */
export type Key = keyof Dependency['reasons'];

/** A setting to write. */
export interface WrittenValue {
  readonly key: Key;
  /** Milliseconds where `isDuration`. */
  readonly value: string | number | boolean;
  readonly isDuration: boolean;
  /** As `basis: text`, or empty. */
  readonly reason: string;
}

/** A dependency's settings, by the part that each configures. */
export interface WrittenValues {
  readonly breaker: readonly WrittenValue[];
  readonly bulkhead: readonly WrittenValue[];
  /** Empty where the client blocks. */
  readonly timeLimiter: readonly WrittenValue[];
  readonly client: readonly WrittenValue[];
  /** The dependency's name where it isn't the instance's, then its remarks. */
  readonly remarks: readonly string[];
  /** What to know about the timeouts, beyond their reasons. */
  readonly timeoutRemarks: readonly string[];
}

/** Why the breaker is told to ignore what it ignores. */
export const IGNORED_REASONS = {
  others: 'Every other exception is a failure, whatever list configs.default has.',
  bulkheadFull: "A full bulkhead is this service's own load, and says nothing of the dependency's health.",
  clientErrors: "A 4xx is the caller's mistake, so it counts nowhere. 408 and 429 still count as failures.",
} as const;

/** The values that both forms of the configuration hold: those with a reason, in order, and the client's timeouts. */
export function writtenValues(dependency: Dependency): WrittenValues {
  const { name, instance, breaker, bulkhead, timeouts, reasons } = dependency;
  const { isReactive, title } = CLIENTS[dependency.client];
  // Timeouts are written even without a reason: the client has no defaults, and a time limiter's default is 1 s.
  const keys = [...new Set([...Object.keys(reasons), ...Object.keys(timeouts)])] as Key[];
  const valuesIn = (part: Partial<Record<Key, WrittenValue['value'] | undefined>>): WrittenValue[] =>
    keys.flatMap((key) => {
      const [value, reason] = [part[key], reasons[key]];
      if (value === undefined) return [];
      const isDuration = typeof value === 'number' && isDurationKey(key);
      return [{ key, value, isDuration, reason: reason ? `${reason.basis}: ${reason.text}` : '' }];
    });
  const { timeoutDuration, ...client } = timeouts;
  const total = valuesIn({ timeoutDuration });
  const unenforced = [
    `Nothing enforces the total of ${timeoutDuration} ms: ${title} blocks, and a time limiter needs a Mono or a CompletionStage. A body that keeps trickling in can take longer.`,
    ...total.flatMap(({ reason }) => (reason === '' ? [] : [`That total is ${reason}`])),
  ];
  return {
    breaker: valuesIn(breaker),
    bulkhead: valuesIn(bulkhead),
    timeLimiter: isReactive ? total : [],
    client: valuesIn(client),
    remarks: [...(name === instance ? [] : [`This is the dependency ${JSON.stringify(name)}.`]), ...dependency.remarks],
    timeoutRemarks: isReactive ? [] : unenforced,
  };
}
