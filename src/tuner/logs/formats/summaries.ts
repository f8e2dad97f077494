import { LogError, type LogText } from '../log-format.ts';

const PER_CALL = 'Give a log with a row for each call';
const HISTORY = 'read the history with: switchgear tune --prometheus URL --since 7d';
const FACTS = 'tune from its figures: switchgear tune --name NAME --p99 300ms --rate 20';
const JMETER = 'Give the results file that jmeter -l results.jtl writes';
const VEGETA = 'Convert the results with: vegeta encode results.bin > results.json';

/** How to get k6's single calls. */
export const K6_POINTS = 'run the test with: k6 run --out json=results.json script.js';

/** A summary that was printed may stand among rows of JSON or XML, and then those are the log. */
const ONLY_TEXT = /^(?!(?:.*\n)*(?:<|\{"))/;

/** Files of totals and percentiles: what each is, the signs that must all be in its head, and where its calls are. */
const SUMMARIES: readonly (readonly [what: string, signs: readonly RegExp[], calls: string])[] = [
  ["Locust's statistics", [/^.{0,200}\bRequests\/s"?[,;\t]"?Failures\/s/], PER_CALL],
  ["Locust's list of failures", [/^"?Method"?,"?Name"?,"?Error"?,"?Occurrences/], PER_CALL],
  ["Artillery's report", [/^\s*\{\s*"(?:aggregate|intermediate)"\s*:/, /"(?:counters|requestsCompleted)"/], PER_CALL],
  ["k6's summary", [/^\s*\{/, /"root_group"|"http_req_duration"\s*:\s*\{/], `To get them, ${K6_POINTS}`],
  ["k6's summary", [ONLY_TEXT, /^[ ✓✗]*http_req_duration\.{3,}: avg=/m], `To get them, ${K6_POINTS}`],
  ["JMeter's summary", [/^"?(?:Label"?[,;\t]"?# ?Samples|sampler_label"?[,;\t]"?aggregate_report_count)/], JMETER],
  ["JMeter's summary", [/^\s*\{/, /"sampleCount"\s*:/, /"meanResTime"\s*:/], JMETER],
  ["JMeter's summary", [ONLY_TEXT, /\bsummary [+=] +\d+ in +[\d:.]+s? = +[\d.]+\/s Avg:/], JMETER],
  [
    "Gatling's statistics",
    [/^\s*(?:var stats = )?\{/, /"numberOfRequests"\s*:/, /"meanResponseTime"/],
    'Give its simulation.log',
  ],
  ["vegeta's report", [/^\s*\{\s*"latencies"\s*:\s*\{|^Requests +\[total, rate/], VEGETA],
  [
    "a load test's summary",
    [ONLY_TEXT, /^(?:This is ApacheBench|Running \S+ test @ |Summary:\n +Total:\t)/m],
    PER_CALL,
  ],
  ["HAProxy's statistics", [/^# pxname,svname,/], 'Give the log that "option httplog" writes'],
];
const METRICS: readonly (readonly [what: string, sign: RegExp])[] = [
  ['one scrape of Prometheus metrics', /^\s*(?:#.*\n)*# TYPE [\w:]+ (?:counter|gauge|histogram|summary|untyped)\n/],
  ['one scrape of Prometheus metrics', /^\s*[a-z_][\w:]*\{\w+="[^\n]*\} [\d.e+-]+(?: \d+)?\n/],
  ["an answer of Prometheus's API", /^\s*\{\s*"status"\s*:\s*"success"\s*,[^[]{0,200}"resultType"/],
];

/** Throws a `LogError` that names the file's kind and the ways out, if it sums calls up and doesn't list them. */
export function refuseSummary({ path, head }: LogText): void {
  const metrics = METRICS.find(([, sign]) => sign.test(head))?.[0];
  if (metrics !== undefined)
    throw new LogError(`${path}: this is ${metrics}, with no single calls. ${PER_CALL}, or ${HISTORY}`);
  const [what, , calls] = SUMMARIES.find(([, signs]) => signs.every((sign) => sign.test(head))) ?? [];
  if (what !== undefined) throw summaryError(path, what, calls);
}

/** Throws the same error for a table that has columns of percentiles or averages, and none of durations. */
export function refuseSummaryTable(path: string, headings: readonly string[]): void {
  const isAggregate = (heading: string): boolean =>
    /(?:^|[^a-z\d])(?:p\(?\d\d|\d\d(?:\.\d+)?(?:%|th)|(?:avg|average|mean|median|percentile)(?![a-z]))/i.test(heading);
  if (headings.filter(isAggregate).length > 1) throw summaryError(path, 'a table of averages or percentiles');
}

function summaryError(path: string, what: string, calls = PER_CALL): LogError {
  return new LogError(
    `${path}: this is ${what}: aggregates, with no single calls. ${calls}; or ${FACTS}; or ${HISTORY}`,
  );
}
