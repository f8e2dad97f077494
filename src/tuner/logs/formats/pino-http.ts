import type { Outcome } from '../../../core/verdict.ts';
import { rowByRow, sampleJsonRows } from '../decode/json-rows.ts';
import { firstText, isObject, objectOf, textOf } from '../decode/json-values.ts';
import { wantsTable } from '../decode/table-flags.ts';
import { checked, tidyMs } from '../fields/checked-call.ts';
import { grpcStatusIn } from '../fields/grpc-status.ts';
import { plainHost } from '../fields/names.ts';
import { numberOf } from '../fields/numbers.ts';
import { outcomeOfStatusText } from '../fields/statuses.ts';
import { timestampReader } from '../fields/timestamps.ts';
import type { Fields, LogFormat, LogReader, Reading } from '../log-format.ts';

const TIMES = ['time', 'timestamp', '@timestamp'];
const MAX_OPEN_REQUESTS = 50_000;

/** What is kept of a request. */
interface Request {
  readonly method: string;
  readonly path: string;
  readonly host: string;
}

/** The request log of pino-http, and of Fastify, which has the same keys. Calls group by the request's host. */
export const pinoHttp: LogFormat = {
  name: 'pino-http',
  open(text, options): LogReader | undefined {
    const isOwn = (row: Fields): boolean => isResponse(row) && firstText(row, TIMES) !== '' && !('dependency' in row);
    if (!sampleJsonRows(text).some(isOwn) || wantsTable(text, options)) return undefined;
    const readTime = timestampReader();
    // Fastify logs the request as it comes in, and only its id with the response.
    const open = new Map<string, Request>();
    const idOf = (row: Fields): string => `${textOf(row.hostname)} ${textOf(row.pid)} ${textOf(row.reqId)}`;

    return rowByRow(text, (row): Reading => {
      if (!isResponse(row)) {
        if (open.size === MAX_OPEN_REQUESTS) forgetOlderHalf(open);
        if ('reqId' in row && isObject(row.req)) open.set(idOf(row), requestOf(row.req));
        return undefined;
      }
      const { method, path, host } = isObject(row.req) ? requestOf(row.req) : (open.get(idOf(row)) ?? requestOf({}));
      if (open.size > 0) open.delete(idOf(row));
      const endMs = readTime(firstText(row, TIMES));
      if (typeof endMs !== 'number') return endMs;
      const response = objectOf(row.res);
      const status = textOf(response.statusCode);
      const durationMs = tidyMs(numberOf(row.responseTime));
      // The log's own hostname is a server of the dependency, so it is no caller's instance.
      return checked({
        dependency: host || textOf(row.name),
        timeMs: endMs - durationMs,
        durationMs,
        outcome: outcomeOf(row, status),
        status,
        grpcStatus: grpcStatusIn(objectOf(response.headers), method),
        action: method,
        operation: path,
        protocol: 'http',
        fields: { host, method, path, ...row },
      });
    });
  },
};

function isResponse({ res, responseTime }: Fields): boolean {
  return !Number.isNaN(numberOf(responseTime)) && isObject(res) && 'statusCode' in res;
}

function requestOf(request: Fields): Request {
  const host = firstText(objectOf(request.headers), ['host', ':authority']) || firstText(request, ['host', 'hostname']);
  return { method: textOf(request.method), path: textOf(request.url), host: plainHost(host) };
}

/** A request whose client left may never get a response. */
function forgetOlderHalf(open: Map<string, Request>): void {
  for (const id of [...open.keys()].slice(0, open.size / 2)) open.delete(id);
}

/** An aborted request has no status, or the 200 that a response starts with. */
function outcomeOf({ msg, err }: Fields, status: string): Outcome {
  const verdict = outcomeOfStatusText(status);
  if (verdict !== undefined && verdict !== 'success') return verdict;
  if (isObject(err)) return 'failure';
  return verdict === undefined || msg === 'request aborted' ? 'cancelled' : verdict;
}
