import type { OutgoingRequest, RequestTracker } from '../runtime/call/write-tracker.ts';
import { isRead } from '../runtime/classify/http-method.ts';
import { SecondWriteError } from './errors.ts';
import type { Write } from './write-attempt.ts';

/** One request of a write's work. It puts the key on a request that writes, and notes how far the request gets. */
export class WriteRequest {
  /** The request's headers with the key added, if this request carries it. */
  headers: string[] | undefined;
  status: number | undefined;
  private readonly write: Write;
  private readonly options: OutgoingRequest;
  private readonly writes: boolean;

  constructor(write: Write, options: OutgoingRequest) {
    this.write = write;
    this.options = options;
    this.writes = !isRead(options.method);
  }

  /** Makes it ready to send, with the key unless the work has set its own. An error means that it must not be sent. */
  begin(): RequestTracker {
    const { write } = this;
    const { keyHeader, keyFor } = write;
    write.requested = true;
    if (!this.writes) return this;
    const { headers } = this.options;
    if (keyHeader !== false && !hasHeader(headers, keyHeader)) {
      const isSameWrite = keyFor === 'any' || (keyFor !== 'none' && keyFor.target === this.target);
      if (!isSameWrite) throw new SecondWriteError(write.dependency, keyHeader);
      write.keyFor = 'none';
      this.headers = [...headers, keyHeader, write.idempotencyKey];
    }
    write.lastWrite = this;
    return this;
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

function hasHeader(headers: readonly string[], wanted: string): boolean {
  return headers.some(
    (name, index) => index % 2 === 0 && name.toLowerCase() === wanted.toLowerCase() && headers[index + 1] !== undefined,
  );
}
