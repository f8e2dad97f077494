import * as v from 'valibot';
import { DEFAULTS } from './defaults.ts';
import { formatDuration } from './duration.ts';
import { byName, count, duration, group, share, wrong } from './fields.ts';
import type { Classify, Clock } from './options.ts';

/** The most that any count among the options may be. */
export const MAX_COUNT = 1_000_000;
/** The most that `keys.max` may be. */
export const MAX_KEYS = 100_000;
/** The longest key. Keys may come from a request, and both the library and the tuner keep them in memory. */
export const MAX_KEY_LENGTH = 1000;
const { cooldown, retry: retries, keys: keyed } = DEFAULTS;

/** The three timeouts. */
export const connect = duration(`DNS, TCP and TLS. Default for HTTP: ${formatDuration(DEFAULTS.connectMs)}.`);
export const read = duration('The wait for headers, and each gap in the body. Required for HTTP.');
export const total = duration('The whole call, with queueing and the response body.');
const factorMessage = wrong('give a number from 1 (no back-off) to 100');
const pathMessage = wrong("give a file's path, such as 'calls.jsonl'");
const path = v.pipe(v.string(pathMessage), v.minLength(1, pathMessage), v.description('A JSON Lines file.'));

function mode(description: string): v.GenericSchema<'auto' | 'fixed'> {
  return v.pipe(v.picklist(['auto', 'fixed'], wrong("give 'auto' or 'fixed'")), v.description(description));
}

function flag(description: string): v.GenericSchema<boolean> {
  return v.pipe(v.boolean(wrong('give true or false')), v.description(description));
}

const ownTimeout = group(
  {
    connect: v.optional(duration("DNS, TCP and TLS. Default: the dependency's.")),
    read: v.optional(duration("Each wait for data. Default: the dependency's, or total if that is the longer one.")),
    total: v.optional(duration("The whole call. Default: the dependency's.")),
  },
  "{ total: '30s' }",
);

/** What one operation may set for itself. YAML reads a group whose every line is commented out as null. */
export const operationSchema = group({ timeout: v.nullish(ownTimeout) }, "{ timeout: { total: '30s' } }");

const operations = v.pipe(
  byName(v.nullish(operationSchema), "{ report: { timeout: { total: '30s' } } }"),
  v.description('Timeouts for single operations, by name.'),
);

const breaker = group(
  {
    mode: v.optional(mode('auto tunes itself. Default: auto, unless any number but rampUp is given.')),
    window: v.optional(
      v.pipe(
        group(
          {
            time: v.optional(duration(`Judge the calls of this long. Default: ${formatDuration(DEFAULTS.windowMs)}.`)),
            calls: v.optional(count(1, MAX_COUNT, 'Judge this many of the latest calls.')),
            stretch: v.optional(flag('Reach further back than time while the window holds fewer than minCalls.')),
          },
          "{ time: '30s' } or { calls: 100 }",
        ),
        v.metadata({ not: { anyOf: [{ required: ['calls', 'time'] }, { required: ['calls', 'stretch'] }] } }),
      ),
    ),
    minCalls: v.optional(count(1, MAX_COUNT, `Outcomes needed before it can open. Default: ${DEFAULTS.minCalls}.`)),
    failureRate: v.optional(share('above 0', `The share of failures that opens it. Default: ${DEFAULTS.failureRate}.`)),
    slow: v.optional(
      group(
        {
          after: duration('A call that takes longer than this is slow.'),
          rate: v.optional(share('above 0', `The share of slow calls that opens it. Default: ${DEFAULTS.slowRate}.`)),
        },
        "{ after: '400ms' }",
      ),
    ),
    cooldown: v.optional(
      group(
        {
          initial: v.optional(duration(`The first wait while open. Default: ${formatDuration(cooldown.initial)}.`)),
          factor: v.optional(
            v.pipe(
              v.number(factorMessage),
              v.minValue(1, factorMessage),
              v.maxValue(100, factorMessage),
              v.description(`Multiplies the wait after a failed probe. Default: ${cooldown.factor}.`),
            ),
          ),
          max: v.optional(duration(`The longest wait, before jitter. Default: ${formatDuration(cooldown.max)}.`)),
          jitter: v.optional(share('from 0', `Lengthens each wait by up to this share. Default: ${cooldown.jitter}.`)),
        },
        "{ initial: '30s' }",
      ),
    ),
    probes: v.optional(count(1, MAX_COUNT, `Calls that must succeed to close it. Default: ${DEFAULTS.probes}.`)),
    rampUp: v.optional(duration('After closing, admit a growing share of the calls for this long.')),
  },
  '{ failureRate: 0.5 }',
);

const bulkhead = group(
  {
    mode: v.optional(mode('auto tunes its limit under max. Default: auto, unless max or queue is given.')),
    max: v.optional(count(1, MAX_COUNT, `Calls that may run at once. Default: ${DEFAULTS.bulkheadMax}.`)),
    queue: v.optional(
      count(
        0,
        MAX_COUNT,
        `Calls that may wait for a slot. Default: ${DEFAULTS.bulkheadQueue}, or ${DEFAULTS.autoQueue} in auto mode.`,
      ),
    ),
    maxWait: v.optional(duration('The longest wait for a slot. Default: while it can still be answered in time.')),
    writeOffAfter: v.optional(duration('How long work keeps its slot after its caller was answered.')),
  },
  '{ max: 100 }',
);

const retry = group(
  {
    attempts: v.optional(count(1, 10, `Attempts at one call, with the first. Default: ${retries.attempts}.`)),
    backoff: v.optional(
      group(
        {
          initial: v.optional(duration(`The first wait. Default: ${formatDuration(retries.backoff.initial)}.`)),
          max: v.optional(duration(`It doubles up to this. Default: ${formatDuration(retries.backoff.max)}.`)),
        },
        "{ initial: '50ms' }",
      ),
    ),
    budget: v.optional(share('above 0', `The retries that each call earns. Default: ${retries.budget}.`)),
  },
  '{ attempts: 3 }',
);

const keys = group(
  {
    max: v.optional(count(1, MAX_KEYS, `The keys that are remembered. Default: ${keyed.max}.`)),
    share: v.optional(share('above 0', `The share of the bulkhead that one key may hold. Default: ${keyed.share}.`)),
  },
  '{ max: 1000 }',
);

/** A state to force a breaker into. */
export const forced = v.picklist(['open', 'closed'], wrong("give 'open' or 'closed'"));

const recordGroup = group(
  {
    path,
    maxBytes: v.optional(count(10_000, 1e12, `The most disk space to use. Default: ${DEFAULTS.recordMaxBytes}.`)),
  },
  "{ path: 'calls.jsonl' }",
);

/** The options that can be written in `switchgear.yaml`. */
export const dataEntries = {
  timeout: group({ connect: v.optional(connect), read: v.optional(read), total }, "{ total: '800ms' }"),
  operations: v.nullish(operations),
  breaker: v.optional(breaker),
  bulkhead: v.optional(bulkhead),
  retry: v.optional(retry),
  keys: v.optional(keys),
  shadow: v.optional(flag('Count what would be refused, and refuse nothing.')),
  force: v.optional(v.pipe(forced, v.description('Hold the breaker in this state.'))),
  record: v.optional(v.union([path, recordGroup], pathMessage)),
};

/** The options that only code can give. */
export const codeEntries = {
  classify: v.optional(v.custom<Classify>((value) => typeof value === 'function', wrong('give a function'))),
  clock: v.optional(
    v.custom<Clock>(
      (value) => typeof (value as Clock | null)?.wakeAt === 'function',
      wrong("give fakeClock() from 'switchgear/testing'"),
    ),
  ),
};

/** The least that a dependency needs, for messages. */
export const EXAMPLE = "{ timeout: { total: '800ms' } }";

/** The options of `dependency()`. */
export const dependencySchema = group({ ...dataEntries, ...codeEntries }, EXAMPLE);

/** Options that passed any of these schemas, with durations in milliseconds. */
export type CheckedOptions = v.InferOutput<typeof dependencySchema>;
