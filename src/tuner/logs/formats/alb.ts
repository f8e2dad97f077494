import { textOf } from '../decode/json-values.ts';
import { lineByLine, sampleLines, strayLine } from '../decode/lines.ts';
import { quotedFields } from '../decode/quoted-fields.ts';
import { checked, tidyMs } from '../fields/checked-call.ts';
import { hostOfUrl } from '../fields/names.ts';
import { numberOf } from '../fields/numbers.ts';
import { isHttpStatus, outcomeOfAnswer } from '../fields/statuses.ts';
import { timestampReader } from '../fields/timestamps.ts';
import { type LogFormat, type LogReader, NO_UPSTREAM, type Reading, Unreadable } from '../log-format.ts';

const START = /^(?:https?|h2|grpcs|wss?) \d{4}-\d\d-\d\dT\S+ app\//;
/** The fields' positions, from 1 as AWS counts them. */
const FIELD = {
  end: 2,
  balancer: 3,
  target: 5,
  seconds: 7,
  status: 9,
  targetStatus: 10,
  request: 13,
  group: 17,
  start: 22,
  actions: 23,
};

/** The access log of an AWS Application Load Balancer. Calls group by target group. */
export const alb: LogFormat = {
  name: 'AWS ALB',
  whenEmpty: 'give the log of a load balancer that forwards requests to targets',
  open(text): LogReader | undefined {
    if (!sampleLines(text).some((line) => START.test(line))) return undefined;
    const readTime = timestampReader();
    const read = (line: string): Reading =>
      START.test(line) ? readEntry(quotedFields(line), readTime) : strayLine(line);
    return lineByLine(text, read, (line) => quotedFields(line).length > FIELD.actions);
  },
};

function readEntry(values: readonly string[], readTime: (text: string) => number | Unreadable): Reading {
  if (values.length < FIELD.start) return new Unreadable(`it has fewer than ${FIELD.start} fields`, 'recurring');
  const field = (name: keyof typeof FIELD): string => textOf(values[FIELD[name] - 1]);
  const status = isHttpStatus(field('status')) ? field('status') : field('targetStatus');
  const group = field('group').split('/')[1];
  const seconds = numberOf(field('seconds'));
  const verdict = outcomeOfAnswer(status);
  // With no target, a 5xx means that the target group had no healthy one: a failure. The balancer gave any other status
  // itself, unless the client left while it was still connecting.
  const waited = status.startsWith('5') || verdict === 'cancelled';
  const isOwn = field('actions') !== '' && !field('actions').includes('forward');
  if (isOwn || group === undefined || (field('target') === '' && seconds < 0 && !waited)) return NO_UPSTREAM;

  const startMs = readTime(field('start'));
  if (typeof startMs !== 'number') return startMs;
  const endMs = readTime(field('end'));
  if (typeof endMs !== 'number') return endMs;
  const [method, url = ''] = field('request').split(' ', 2);
  return checked({
    dependency: group,
    timeMs: startMs,
    // A target that timed out or hung up has -1 for its time.
    durationMs: tidyMs(seconds < 0 ? Math.max(0, endMs - startMs) : seconds * 1000),
    outcome: status === '' ? 'cancelled' : verdict,
    status,
    action: method,
    operation: url,
    protocol: values[0] === 'grpcs' ? 'other' : 'http',
    fields: {
      target_group: group,
      target: field('target'),
      elb: field('balancer').split('/')[1],
      host: hostOfUrl(url),
      endpoint: url,
      method,
    },
  });
}
