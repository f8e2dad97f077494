import { entryByEntry } from '../decode/json-document.ts';
import { firstText, objectOf, textOf } from '../decode/json-values.ts';
import { checked } from '../fields/checked-call.ts';
import { hostOfUrl } from '../fields/names.ts';
import { numberOf } from '../fields/numbers.ts';
import { outcomeOfAnswer } from '../fields/statuses.ts';
import { timestampReader } from '../fields/timestamps.ts';
import { type Fields, LeftOut, type LogFormat, type LogReader } from '../log-format.ts';

const START = /^\s*\{\s*"log"\s*:\s*\{\s*"(?:version|creator|browser|pages|entries|comment|_\w+)"/;
const NOT_SENT = new LeftOut('of the entries, which the browser answered or blocked itself, or which are WebSockets');

/** An HTTP Archive, as browsers and proxies export it. */
export const har: LogFormat = {
  name: 'HAR',
  whenEmpty: "record again with the browser's cache disabled",
  open(text): LogReader | undefined {
    if (!START.test(text.head) || !/"(?:creator|entries)"/.test(text.head)) return undefined;
    const readTime = timestampReader();
    return entryByEntry(text, ['$.log.entries.*'], (entry) => {
      const request = objectOf(entry.request);
      const response = objectOf(entry.response);
      const url = textOf(request.url);
      const error = firstText(response, ['_error', '_failureText']);
      if (entry._fromCache || !/^http/i.test(url) || error.includes('BLOCKED_BY_CLIENT')) return NOT_SENT;
      const timeMs = readTime(textOf(entry.startedDateTime));
      if (typeof timeMs !== 'number') return timeMs;

      const status = textOf(response.status);
      const answered = numberOf(status) > 0;
      const aborted = /ABORTED|cancel/i.test(error);
      const verdict = outcomeOfAnswer(status);
      const host = hostOfUrl(url) ?? '';
      return checked({
        dependency: host,
        timeMs,
        // A request that never got going has -1 for its time.
        durationMs: answered ? numberOf(entry.time) : Math.max(0, numberOf(entry.time) || 0),
        outcome:
          aborted && !answered ? 'cancelled' : error !== '' && !aborted && verdict === 'success' ? 'failure' : verdict,
        status,
        grpcStatus: grpcStatusOf(response),
        action: textOf(request.method),
        operation: url,
        protocol: 'http',
        fields: {
          host,
          url,
          endpoint: url,
          method: request.method,
          page: entry.pageref,
          server: entry.serverIPAddress,
        },
      });
    });
  },
};

/** gRPC-Web has the status in a header, or in a trailer at the end of the body. */
function grpcStatusOf({ headers, content }: Fields): string | undefined {
  const all = Array.isArray(headers) ? headers.map(objectOf) : [];
  const header = all.find(({ name }) => textOf(name).toLowerCase() === 'grpc-status');
  if (header !== undefined) return textOf(header.value);
  const { mimeType, text, encoding } = objectOf(content);
  if (!textOf(mimeType).startsWith('application/grpc-web')) return undefined;
  const decoded = (base64: string): string =>
    // Each frame of grpc-web-text is padded by itself.
    base64
      .split(/=+/)
      .map((part) => Buffer.from(part, 'base64').toString('latin1'))
      .join('');
  const body = encoding === 'base64' ? decoded(textOf(text)) : textOf(text);
  const frames = textOf(mimeType).includes('-text') ? decoded(body) : body;
  return /^grpc-status: *(\d+)/.exec(frames.slice(frames.lastIndexOf('grpc-status:')))?.[1];
}
