import type { Dispatcher } from 'undici';
import type { Write } from '../runtime/write.ts';
import { SecondWriteError } from '../runtime/write-errors.ts';

const READS = /^(?:GET|HEAD|OPTIONS)$/i;

/** One request of a write's work. It puts the key on a request that writes, and notes how far the request gets. */
export class WriteRequest {
  /** The request's headers with the key added, if this request carries it. */
  headers: string[] | undefined;
  private readonly write: Write;
  private readonly options: Dispatcher.DispatchOptions;
  private readonly writes: boolean;

  constructor(write: Write, options: Dispatcher.DispatchOptions) {
    this.write = write;
    this.options = options;
    this.writes = !READS.test(options.method);
    write.requested = true;
  }

  /** Adds the key unless the work has set its own, or gives the error that stops the request. */
  takeKey(dependency: string): SecondWriteError | undefined {
    const { write } = this;
    const { keyHeader } = write;
    if (!this.writes || keyHeader === false) return undefined;
    const headers = flatten(this.options.headers);
    const isKey = (name: string, index: number): boolean =>
      index % 2 === 0 && String(name).toLowerCase() === keyHeader.toLowerCase() && headers[index + 1] !== undefined;
    if (headers.some(isKey)) return undefined;
    if (write.keyTaken) return new SecondWriteError(dependency, keyHeader);
    write.keyTaken = true;
    this.headers = [...headers, keyHeader, write.idempotencyKey];
    return undefined;
  }

  /** Its first byte is about to leave. */
  connected(): void {
    this.write.connected = true;
    if (!this.writes) return;
    this.write.writesSent++;
    this.write.status = undefined;
  }

  responded(status: number): void {
    if (this.writes) this.write.status = status;
    if (status >= 300) this.unanswered();
  }

  /** A retry or a redirect of a request that came to nothing is the same write, and takes the key over. */
  unanswered(): void {
    if (this.headers !== undefined) this.write.keyTaken = false;
  }
}

/** undici takes headers as an object, as pairs, or as this list of names and values. */
function flatten(headers: Dispatcher.DispatchOptions['headers']): string[] {
  if (headers == null) return [];
  if (Array.isArray(headers)) return headers;
  return (Symbol.iterator in headers ? [...headers] : Object.entries(headers)).flat() as string[];
}
