import type { Outcome } from '../../../core/verdict.ts';
import { lineByLine, sampleLines, strayLine } from '../decode/lines.ts';
import { checked } from '../fields/checked-call.ts';
import { haproxyAnswered } from '../fields/own-answers.ts';
import { outcomeOfAnswer, stateSaysCallerLeft } from '../fields/statuses.ts';
import { timestampReader } from '../fields/timestamps.ts';
import {
  LogError,
  type LogFormat,
  type LogReader,
  type LogText,
  NO_UPSTREAM,
  type Reading,
  Unreadable,
} from '../log-format.ts';

const START = String.raw`^(?:haproxy\[\d+\]: )?\S+ \[(\d\d/\w{3}/\d{4}:[\d:.]+)\] ([^\s/]+) ([^\s/]+)/(\S+) `;
const HTTP = String.raw`(?:-?\d+/){4}(\+?\d+) (-?\d+) \+?\d+ \S+ \S+ (\S\S)\S\S `;
const TCP = String.raw`(?:-?\d+/){2}(\+?\d+) \+?\d+ (\S\S) `;
const ENTRY = new RegExp(`${START}(?:${HTTP}|${TCP})`);
const ENTRY_START = new RegExp(START);
const UNTIMED = /^Connect from \S+ to \S+ \(\S+\/(?:HTTP|TCP)\)/;
/** HAProxy's own messages, and its lines about connections that never made a request. */
const OWN_MESSAGES =
  /^(?:\[(?:NOTICE|WARNING|ALERT)\]|(?:Proxy|Server|Backup Server|backend|proxy|Stopping|Pausing|Health check) |\S+ \[[^\]]+\] \S+: )/;
const TIMINGS = 'add "option httplog" to its defaults or frontend section ("option tcplog" in mode tcp), and reload it';

/** HAProxy's HTTP and TCP logs. Calls group by backend. */
export const haproxy: LogFormat = {
  name: 'HAProxy',
  whenEmpty: 'give a log in which requests went to a backend',
  grpcAdvice:
    'end its log-format with grpc_status=%[capture.res.hdr(0)], and add "capture response header grpc-status len 2"',
  open(text): LogReader | undefined {
    const lines = sampleLines(text);
    if (!lines.some((line) => ENTRY.test(line))) {
      if (lines.some((line) => UNTIMED.test(line)))
        throw new LogError(`${text.path}: this HAProxy log has no durations; ${TIMINGS}`);
      return undefined;
    }
    const readTime = timestampReader();
    const read = (line: string): Reading => {
      const entry = ENTRY.exec(line);
      if (entry !== null) return readEntry(entry, readTime, text);
      if (UNTIMED.test(line)) return new Unreadable(`this connection has no duration; ${TIMINGS}`, 'stray');
      if (ENTRY_START.test(line))
        return new Unreadable("it doesn't have the timers and state of option httplog or tcplog", 'recurring');
      return OWN_MESSAGES.test(line) ? undefined : strayLine(line);
    };
    // A TCP line ends in the queues, and an HTTP line in the request, unless the format goes on after that.
    const isTcp = (line: string): boolean => ENTRY.exec(line)?.[6] === undefined;
    return lineByLine(text, read, (line) => isTcp(line) || (/ "[A-Z<]/.test(line) ? undefined : false));
  },
};

function readEntry(
  entry: RegExpExecArray,
  readTime: (text: string) => number | Unreadable,
  { warn }: LogText,
): Reading {
  const [start, date = '', frontend, backend = '', server = '', httpTotal, status, httpState, tcpTotal, tcpState] =
    entry;
  const total = httpTotal ?? tcpTotal ?? '';
  const state = httpState ?? tcpState ?? '';
  if (haproxyAnswered(server, state)) return NO_UPSTREAM;
  const timeMs = readTime(date);
  if (typeof timeMs !== 'number') return timeMs;
  if (total.startsWith('+')) warn("with option logasap, HAProxy's durations end at the response's headers");
  if (status === undefined) warn("HAProxy's TCP lines time whole connections, each of which is taken as one call");
  const [, method, path] = /"([A-Z]+) ([^\s"]*)/.exec(entry.input.slice(start.length)) ?? [];
  return checked({
    dependency: backend,
    timeMs,
    durationMs: Number(total),
    outcome: outcomeOf(state, status),
    status,
    grpcStatus: method === 'POST' ? /grpc[-_]status[=:]"?(\w+)/i.exec(entry.input)?.[1] : undefined,
    action: method,
    operation: path,
    protocol: status === undefined ? 'other' : 'http',
    fields: { backend, server: `${backend}/${server}`, frontend: frontend?.replace(/~$/, ''), method, path },
  });
}

/** The state's first letter says who ended the session, and its second in which phase: D and L are the body's. */
function outcomeOf(state: string, status: string | undefined): Outcome {
  const cause = state.charAt(0);
  if ('SsD'.includes(cause)) return 'failure';
  if (stateSaysCallerLeft(state)) return 'cancelled';
  if (status !== undefined) return outcomeOfAnswer(status);
  return 'PRI'.includes(cause) ? 'failure' : 'success';
}
