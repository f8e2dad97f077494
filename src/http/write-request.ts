import type { Dispatcher } from 'undici';
import type { Write } from '../runtime/call/write.ts';
import { SecondWriteError } from '../runtime/errors/write-errors.ts';

/** Whether a request of this method only reads. */
export function reads(method: string): boolean {
  return method === 'GET' || /^(?:GET|HEAD|OPTIONS)$/i.test(method);
}

/** One request of a write's work. It puts the key on a request that writes, and notes how far the request gets. */
export class WriteRequest {
  /** The request's headers with the key added, if this request carries it. */
  headers: string[] | undefined;
  status: number | undefined;
  private readonly write: Write;
  private readonly options: Dispatcher.DispatchOptions;
  private readonly writes: boolean;

  constructor(write: Write, options: Dispatcher.DispatchOptions) {
    this.write = write;
    this.options = options;
    this.writes = !reads(options.method);
  }

  /** Makes it ready to send, with the key unless the work has set its own. An error means that it must not be sent. */
  begin(dependency: string): SecondWriteError | undefined {
    const { write } = this;
    const { keyHeader, keyFor } = write;
    write.requested = true;
    if (!this.writes) return undefined;
    const headers = flatten(this.options.headers);
    if (keyHeader !== false && !hasHeader(headers, keyHeader)) {
      const isSameWrite = keyFor === 'any' || (keyFor !== 'none' && keyFor.target === this.target);
      if (!isSameWrite) return new SecondWriteError(dependency, keyHeader);
      write.keyFor = 'none';
      this.headers = [...headers, keyHeader, write.idempotencyKey];
    }
    write.latest = this;
    return undefined;
  }

  /** Its first byte is about to leave. */
  connected(): void {
    this.write.connected = true;
    if (this.writes) this.write.writesSent++;
  }

  /** It was answered, or ended with no answer. A retry of one that failed, or a redirect, is the same write. */
  ended(status: number | undefined): void {
    this.status = status;
    if (this.headers === undefined) return;
    if (status === undefined || status >= 400) this.write.keyFor = { target: this.target };
    else if (status >= 300) this.write.keyFor = 'any';
  }

  private get target(): string {
    return `${this.options.method} ${this.options.path}`;
  }
}

/** undici takes headers as an object, as pairs, or as this list of names and values. */
function flatten(headers: Dispatcher.DispatchOptions['headers']): string[] {
  if (headers == null) return [];
  if (Array.isArray(headers)) return headers;
  return (Symbol.iterator in headers ? [...headers] : Object.entries(headers)).flat() as string[];
}

function hasHeader(headers: readonly string[], wanted: string): boolean {
  return headers.some(
    (name, index) => index % 2 === 0 && name.toLowerCase() === wanted.toLowerCase() && headers[index + 1] !== undefined,
  );
}
