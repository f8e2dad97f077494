import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { instanceName } from '../src/targets/resilience4j/names.ts';
import { resilience4jFiles } from '../src/targets/resilience4j/outputs/index.ts';
import { tuned } from './java/app/tuned.ts';
import { alertComplaints } from './support/promtool.ts';

const rulesFor = (...instances) =>
  resilience4jFiles(instances, { javaPackage: 'shop' }).find(({ file }) => file === 'resilience4j-alerts.yaml').text;
const RULES = rulesFor(tuned('catalog'), tuned('payments', { fallback: 'queue' }));

const state = (name, more = '') => `resilience4j_circuitbreaker_state{state="${name}"${more}}`;
const calls = (kind) => `resilience4j_circuitbreaker_calls_seconds_count{kind="${kind}"}`;
const openings = (from) => `circuitbreaker_openings_total{from="${from}"}`;
const queued = (name) => `write_queue_writes{state="${name}"}`;
const REFUSED = 'resilience4j_circuitbreaker_not_permitted_calls_total{kind="not_permitted"}';
const UPTIME = 'process_uptime_seconds{}';
const bulkhead = (available, refusals) => ({
  'resilience4j_bulkhead_available_concurrent_calls{}': available,
  'resilience4j_bulkhead_max_allowed_concurrent_calls{}': '10x30',
  'bulkhead_refusals_total{}': refusals,
});

// One sample a minute. A case lists the minutes at which its alert fires, and those at which it is quiet.
const CASES = {
  Resilience4jCircuitOpened: [
    [
      'an opening that no scrape saw and that refused no call',
      { [openings('closed')]: '0x10 1x20', [state('open')]: '0x30', [REFUSED]: '0x30' },
      [11, 14],
      [10, 17],
    ],
    [
      'an opening between scrapes, with no counter of ours',
      { [state('open')]: '0x30', [REFUSED]: '0x10 7x20' },
      [11, 14],
      [10, 17],
    ],
    ['an idle breaker that stays open, with no counter of ours', { [state('open')]: '0x10 1x20' }, [11, 14], [10, 17]],
    [
      'an opening before the first scrape',
      { [openings('closed')]: '_x10 1x20', [UPTIME]: '_x10 30+60x20' },
      [10, 14],
      [9, 16],
    ],
    [
      'an old opening that Prometheus sees for the first time',
      { [openings('closed')]: '_x10 1x20', [UPTIME]: '_x10 9000+60x20' },
      [],
      [10, 12],
    ],
    ['a restart', { [openings('closed')]: '3x10 0x20', [UPTIME]: '9000+60x10 30+60x20' }, [], [11, 13]],
  ],
  Resilience4jCircuitStuckOpen: [
    ['calls that are refused', { [state('closed')]: '0x20 1x10', [REFUSED]: '0+9x30' }, [10, 20], [9, 21]],
    [
      'rare calls that are all failed probes',
      { [state('closed')]: '0x30', [REFUSED]: '0x30', [calls('failed')]: '0+1x30' },
      [12],
      [9],
    ],
    [
      'no calls since it opened',
      { [state('closed')]: '1 0x30', [REFUSED]: '0 4x30', [calls('failed')]: '0 9x30' },
      [],
      [12, 25],
    ],
    [
      'two processes that are each open for less',
      {
        [state('closed')]: '0x6 1x20',
        [state('closed', ',pod="b"')]: '1x4 0x7 1x20',
        [REFUSED]: '0+9x30',
        [REFUSED.replace('}', ',pod="b"}')]: '0+9x30',
      },
      [],
      [10, 11, 12],
    ],
  ],
  Resilience4jCircuitFlapping: [
    ['three openings', { [openings('closed')]: '0x15 1x2 2x2 3x20' }, [22, 28], [21, 33]],
    ['one long outage', { [openings('closed')]: '0 1x30', [openings('half_open')]: '0+1x30' }, [], [10, 20]],
  ],
  Resilience4jHighFailureRate: [
    ['a fifth of the calls', { [calls('successful')]: '0+80x30', [calls('failed')]: '0+20x30' }, [7, 30], [4]],
    ['an outage among many 404s', { [calls('ignored')]: '0+900x30', [calls('failed')]: '0+3x30' }, [8], [4]],
    ['background failures', { [calls('successful')]: '0+100x30', [calls('failed')]: '0+5x30' }, [], [30]],
    ['a handful of calls', { [calls('failed')]: '0+0.5x30' }, [], [30]],
  ],
  Resilience4jBulkheadSaturated: [
    ['nearly full', bulkhead('1x20 8x10', '0x30'), [5, 20], [4, 21]],
    ['full only between scrapes', bulkhead('9x30', '0+6x30'), [8], [4]],
    ['one burst', bulkhead('9x30', '0x10 50x20'), [], [11, 15, 16, 17]],
  ],
  Resilience4jQueueNotDraining: [
    ['a write that gets nowhere', { [queued('pending')]: '1x14 0 1x30' }, [30, 40], [29]],
    ['a queue that drains', { [queued('pending')]: '50x20 0x30' }, [], [30, 40]],
  ],
  Resilience4jQueueNeedsDecision: [
    ['a refused write', { [queued('refused')]: '0x5 1x5 0x5' }, [6], [5, 12]],
    ['a write in doubt', { [queued('in-doubt')]: '0x5 1x5' }, [6], [5]],
    ['pending writes', { [queued('pending')]: '9x30' }, [], [20]],
  ],
};

/** Runs promtool's unit tests on some rules, for an instance of this name, and gives what it has to complain of. */
function promtool(rules, alert, name, series, firing, quiet) {
  const input_series = Object.entries(series).map(([selector, values]) => ({
    series: selector.replace('{', `{job="shop",instance="a",${selector === UPTIME ? '' : `name="${name}",`}`),
    values,
  }));
  return alertComplaints(rules, `alertname="${alert}",job="shop",name="${name}"`, input_series, firing, quiet);
}

test('every rule has a case in which it fires and one in which it is quiet', () => {
  const covered = Object.keys(CASES).filter((alert) =>
    [2, 3].every((list) => CASES[alert].some((each) => each[list].length > 0)),
  );
  expect(covered).toEqual(parse(RULES).groups[0].rules.map(({ alert }) => alert));
});

test.each(Object.entries(CASES).flatMap(([alert, cases]) => cases.map((each) => [alert, ...each])))(
  '%s on %s',
  (alert, _, series, firing, quiet) => {
    expect(promtool(RULES, alert, 'payments', series, firing, quiet)).toBe('');
  },
);

test('rules for a name full of syntax fire for it and for no other', () => {
  const name = 'a.* "b" | {{ .Value }}\n日本';
  const [, series] = CASES.Resilience4jCircuitOpened[0];
  const rules = rulesFor(tuned(name));
  expect(promtool(rules, 'Resilience4jCircuitOpened', instanceName(name), series, [11], [10])).toBe('');
  expect(promtool(rules, 'Resilience4jCircuitOpened', 'a-b', series, [], [11])).toBe('');
});
