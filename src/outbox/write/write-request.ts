import type { OutgoingRequest, RequestTracker } from '../../runtime/call/write-tracker.ts';
import type { HeaderReader } from '../../runtime/classify/retry-after.ts';
import { isHtmlType, isWebPage, mayBeWebPage, SNIFF_BYTES } from './web-page.ts';

/** If the work cancels an HTML body unseen, a `Content-Length` below this shows that it was not a web page. */
const SHORTEST_PAGE_BYTES = 8;
const FIRST_WORDS_LENGTH = 64;

/** One HTTP request with a method that writes, and what is known of its response. */
export class WriteRequest implements RequestTracker {
  readonly request: OutgoingRequest;
  headers: string[] | undefined;
  connected = false;
  ended = false;
  status: number | undefined;
  contentType = '';
  location = '';
  /** Whether the response is a web page that the request didn't ask for. */
  gotWebPage = false;
  /** Resolves once `gotWebPage` is final. Undefined if there is nothing to wait for. */
  sniffed: Promise<void> | undefined;
  private sniffing: { chunks: Uint8Array[]; encoding: string; length: number; done(): void } | undefined;

  constructor(request: OutgoingRequest) {
    this.request = request;
  }

  /** The method and the path. Requests with the same target are attempts at the same write. */
  get target(): string {
    return `${this.request.method} ${this.request.path}`;
  }

  /** One of the request's own headers, by its name in lower case. */
  header(name: string): string | undefined {
    const { headers } = this.request;
    const index = headers.findIndex(
      (each, at) => at % 2 === 0 && String(each).toLowerCase() === name && headers[at + 1] !== undefined,
    );
    return index < 0 ? undefined : String(headers[index + 1]);
  }

  onConnect(): void {
    this.connected = true;
  }

  onResponse(status: number, header: HeaderReader): void {
    this.status = status;
    this.location = String(header('location') ?? '');
    this.contentType = String(header('content-type') ?? '');
    if (status >= 300 || status === 204 || !mayBeWebPage(this.contentType) || this.expectsWebPage()) return;
    const encoding = String(header('content-encoding') ?? '').toLowerCase();
    const length = Number(header('content-length'));
    this.sniffed = new Promise((done) => {
      this.sniffing = { chunks: [], encoding, length, done };
    });
  }

  onData(chunk: Uint8Array): void {
    const { sniffing } = this;
    if (sniffing === undefined) return;
    sniffing.chunks.push(chunk.subarray(0, SNIFF_BYTES));
    const start = Buffer.concat(sniffing.chunks);
    // Plain text is judged by its first words, since it may be a stream that goes on for long.
    const isEnough = sniffing.encoding === '' && start.toString().trim().length >= FIRST_WORDS_LENGTH;
    if (isEnough || start.length >= SNIFF_BYTES) this.decide(true);
  }

  onEnd(complete: boolean): void {
    this.ended = true;
    this.decide(complete);
  }

  /** A form may rightly be answered with a page, unless it asks for JSON. */
  private expectsWebPage(): boolean {
    const isForm = /form-(?:urlencoded|data)/i.test(this.header('content-type') ?? '');
    return isForm && !/json/i.test(this.header('accept') ?? '');
  }

  private decide(sawEnough: boolean): void {
    const { sniffing, contentType } = this;
    if (sniffing === undefined) return;
    this.sniffing = undefined;
    const start = Buffer.concat(sniffing.chunks);
    const isUnseen = !sawEnough && start.length === 0;
    this.gotWebPage = isUnseen
      ? isHtmlType(contentType) && !(sniffing.length < SHORTEST_PAGE_BYTES)
      : start.length > 0 && isWebPage(start, contentType, sniffing.encoding);
    sniffing.done();
  }
}
