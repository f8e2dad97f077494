import { RECORD_VERSION } from '../../config/record-format.ts';
import type { CallEvent } from '../telemetry/events.ts';

const MAX_REMEMBERED = 1000;
const ZERO = '0'.charCodeAt(0);
const POINT = '.'.charCodeAt(0);
const BRACE = '}'.charCodeAt(0);
const NEW_LINE = '\n'.charCodeAt(0);

/** Makes the bytes of a part of a line once, and remembers them. */
function part<Value>(textOf: (value: Value) => string): (value: Value) => Buffer {
  const remembered = new Map<Value, Buffer>();
  let latest: { value: Value; bytes: Buffer } | undefined;
  return (value) => {
    if (latest?.value === value) return latest.bytes;
    let bytes = remembered.get(value);
    if (bytes === undefined) {
      if (remembered.size === MAX_REMEMBERED) remembered.clear();
      const text = textOf(value);
      // Not from Node's pool, where each would keep a whole slab alive.
      bytes = Buffer.alloc(Buffer.byteLength(text), text);
      remembered.set(value, bytes);
    }
    latest = { value, bytes };
    return bytes;
  };
}

const field = (name: string): ((value: string | number) => Buffer) =>
  part((value) => `,"${name}":${JSON.stringify(value)}`);
const start = part(
  (second: number) => `{"v":${RECORD_VERSION},"timestamp":"${new Date(second * 1000).toISOString().slice(0, -5)}`,
);
const dependencyPart = part((name: string) => `Z","dependency":${JSON.stringify(name)}`);
const [operationPart, keyPart, outcomePart] = [field('operation'), field('key'), field('outcome')];
const [reasonPart, statusPart, cooldownPart] = [field('reason'), field('status'), field('cooldown_ms')];
const DURATION = Buffer.from(',"duration_ms":');

/** Calls as the JSON lines of a recording. They are written as bytes, since building text would cost twice the call. */
export class RecordLines {
  /** It may be set back to an earlier value, to drop the lines since. */
  bytes = 0;
  private buffer: Buffer;

  constructor(expectedBytes: number) {
    this.buffer = Buffer.allocUnsafeSlow(expectedBytes);
  }

  add(call: CallEvent, cooldownMs: number): void {
    const { operation, key, reason, status } = call;
    const second = Math.floor(call.startedAtMs / 1000);
    const micros = Math.round(Math.max(0, call.durationMs) * 1000);
    this.put(start(second));
    this.putThousandths(Math.floor(call.startedAtMs - second * 1000));
    this.put(dependencyPart(call.dependency));
    if (operation !== undefined) this.put(operationPart(operation));
    if (key !== undefined) this.put(keyPart(key));
    this.put(DURATION);
    this.putWhole(Math.floor(micros / 1000));
    this.putThousandths(micros % 1000);
    this.put(outcomePart(call.outcome));
    if (reason !== undefined) this.put(reasonPart(reason));
    if (status !== undefined) this.put(statusPart(status));
    // Refusals hide the recovery, so the tuner keeps to the cooldown that was in force.
    if (reason === 'circuit-open') this.put(cooldownPart(cooldownMs));
    this.buffer[this.bytes++] = BRACE;
    this.buffer[this.bytes++] = NEW_LINE;
  }

  /** Its lines, which it gives only once. */
  take(): Buffer {
    const lines = this.buffer.subarray(0, this.bytes);
    this.buffer = Buffer.alloc(0);
    return lines;
  }

  /** It leaves room for a number or the line's end to follow. */
  private put(bytes: Buffer): void {
    const needed = this.bytes + bytes.length + 32;
    if (needed > this.buffer.length) this.buffer = Buffer.concat([this.buffer], needed * 2);
    this.buffer.set(bytes, this.bytes);
    this.bytes += bytes.length;
  }

  private putWhole(number: number): void {
    if (number >= 10) this.putWhole(Math.floor(number / 10));
    this.buffer[this.bytes++] = ZERO + (number % 10);
  }

  private putThousandths(number: number): void {
    const { buffer } = this;
    buffer[this.bytes++] = POINT;
    buffer[this.bytes++] = ZERO + Math.floor(number / 100);
    buffer[this.bytes++] = ZERO + (Math.floor(number / 10) % 10);
    buffer[this.bytes++] = ZERO + (number % 10);
  }
}
