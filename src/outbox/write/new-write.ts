import { randomUUID } from 'node:crypto';
import { quote } from '../../config/fields.ts';
import type { OperationHandle } from '../../runtime/call/strategy.ts';
import { encode, NotPlainData } from '../../runtime/platform/plain-data.ts';
import type { NewWrite } from '../store/enqueue.ts';

/** The user's functions that make a write's keys from its arguments. */
export interface KeyOptions {
  readonly idempotencyKey?: ((...args: unknown[]) => unknown) | undefined;
  readonly orderingKey: ((...args: unknown[]) => unknown) | false;
}

const KEYS = {
  idempotencyKey: { pattern: /^[!-~]{1,255}$/, shape: '1 to 255 visible ASCII characters, as a header needs' },
  orderingKey: { pattern: /^[^\p{Cc}\p{Cs}]{1,255}$/u, shape: '1 to 255 characters, with no control character' },
};

/** A call as an outbox would store it. It throws `NotPlainData` for arguments that can't be, and `TypeError` for a bad key. */
export function newWrite(
  { guard, operation }: OperationHandle,
  args: unknown[],
  options: KeyOptions,
  maxBytes: number,
): NewWrite {
  const text = encode(args, 'argument');
  if (Buffer.byteLength(text) > maxBytes) {
    throw new NotPlainData(`they take over ${maxBytes} bytes (maxWriteBytes)`);
  }
  const keyOf = (option: keyof KeyOptions): string | undefined => {
    const pick = options[option];
    if (!pick) return undefined;
    const key = pick(...args);
    const { pattern, shape } = KEYS[option];
    const isText = typeof key === 'string' || typeof key === 'bigint' || Number.isFinite(key);
    if (isText && pattern.test(String(key))) return String(key);
    throw new TypeError(`${guard.name}: ${operation}: ${option} gave ${quote(key)}; return a number, or ${shape}`);
  };
  return {
    dependency: guard.name,
    operation,
    idempotency_key: keyOf('idempotencyKey') ?? randomUUID(),
    own_key: options.idempotencyKey === undefined ? 0 : 1,
    ordering_key: keyOf('orderingKey') ?? null,
    args: text,
  };
}
