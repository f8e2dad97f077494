import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { alertRules } from '../src/targets/switchgear/alert-rules.ts';
import { alertComplaints } from './support/promtool.ts';

const SHIPPED = readFileSync('monitoring/alerts.yaml', 'utf8');

// One sample a minute. A case lists the minutes at which its alert fires, and those at which it is quiet.
const closed = (values) => ({ 'state{state="closed"}': values });
const calls = { 'calls_total{operation="a",outcome="success"}': '0+100x30' };
const pending = (values, age) => ({
  'outbox_writes{operation="a",state="pending"}': values,
  'outbox_oldest_age_seconds{operation="a"}': age,
});
const bulkhead = (active, refusals) => ({
  'bulkhead_active{}': active,
  'bulkhead_max{}': '10x30',
  'refusals_total{operation="a",reason="bulkhead-full"}': refusals,
});

const shadow = (values) => ({ 'shadow{}': values });
const forcedOpen = (values) => ({ 'forced{state="open"}': values });
const reopened = (values) => ({ 'transitions_total{from="half-open",to="open"}': values });
/** An incident that ends half a minute before the scrape at minute 11. */
const incident = (labels) => ({ [`last_incident_age_seconds{${labels}}`]: '_x11 30+60x20' });
const trip = incident('scope="dependency"');
const operationTrip = incident('scope="operation",operation="a"');
const age = (values, scope = 'dependency') => ({ [`last_incident_age_seconds{scope="${scope}"}`]: values });
const rateLimit = (values) => ({ 'refusals_total{operation="a",reason="rate-limit"}': values });
const limit = (values) => ({ 'bulkhead_limit{}': values });
const open = { ...closed('0x70'), 'state{state="open"}': '1x70' };
const openings = { 'transitions_total{from="closed",to="open"}': '0+0.25x60' };
const flapping = { ...openings, 'trips_total{}': '0+0.25x60' };
const threeTrips = {
  'transitions_total{from="closed",to="open"}': '0x15 1x2 2x2 3x40',
  'trips_total{}': '0x15 1x2 2x2 3x40',
};
const allFallBack = { ...calls, 'fallbacks_total{operation="a",kind="stale"}': '0+100x30' };
const overBudget = (values) => ({ 'retries_total{outcome="over-budget"}': values });
/** The same series on another instance. */
const elsewhere = (series) =>
  Object.fromEntries(Object.entries(series).map(([name, values]) => [name.replace('{', '{instance="b",'), values]));

const CASES = {
  SwitchgearCircuitOpened: [
    ['a trip that no scrape saw open', { ...trip, ...closed('1x30') }, [11, 15], [10, 16]],
    ['an old incident that Prometheus sees for the first time', age('_x20 900+60x10'), [], [20, 22]],
    ['a restart in the middle of an incident', age('0x10 stale _ _ 0x10'), [10, 11, 12, 13, 14], []],
    ['a process that stops in the middle of an incident', age('0x10 stale'), [10, 14], [16]],
    ["an operation's incident", operationTrip, [], [11, 14]],
    ['a trip in shadow', { ...trip, ...shadow('1x30') }, [], [11, 14]],
    ['a trip, and shadow only afterwards', { ...trip, ...shadow('0x11 1x20') }, [11, 14], []],
    ['a trip beside an instance in shadow', { ...trip, ...shadow('0x30'), ...elsewhere(shadow('1x30')) }, [11], []],
  ],
  SwitchgearOperationOpened: [
    ['a short incident', operationTrip, [13, 15], [12, 16]],
    ['the same in shadow', { ...operationTrip, ...shadow('1x30') }, [], [13, 15]],
    ['an outage that another instance sees in every operation', { ...operationTrip, ...elsewhere(trip) }, [], [13, 15]],
    ['an incident beside that of a key', { ...operationTrip, ...age('0x30', 'key') }, [13], []],
  ],
  SwitchgearCircuitWouldHaveOpened: [
    ["an operation's incident in shadow", { ...operationTrip, ...shadow('1x30') }, [11], [17]],
    ['a trip in shadow', { ...trip, ...shadow('1x30') }, [11, 14], [10, 17]],
    ['a trip, and shadow only afterwards', { ...trip, ...shadow('0x11 1x20') }, [], [11, 14]],
  ],
  SwitchgearCircuitStuckOpen: [
    ['one long cooldown', { ...closed('0x40 1x10'), 'state{state="open"}': '1x40 0x10' }, [30, 40], [29, 41]],
    [
      'probes that keep failing between scrapes',
      { ...closed('0x40'), 'state{state="open"}': '0x40', ...reopened('1+1x40') },
      [32],
      [29],
    ],
    ['a breaker that is forced open', { ...open, ...forcedOpen('1x70'), ...shadow('0x70') }, [], [32, 50]],
    [
      'shadow, and then half an hour without',
      { ...open, ...forcedOpen('0x70'), ...shadow('1x14 0x55') },
      [46],
      [32, 40],
    ],
    ['several workers behind one scrape', { ...open, 'state{state="open"}': '4x70' }, [32], []],
    [
      'half-open with no calls, while keys trip',
      { ...closed('0x40'), 'state{state="open"}': '0x40', ...reopened('0x40'), 'trips_total{}': '1+1x40' },
      [],
      [32],
    ],
    ['half-open with no calls', { ...closed('1 0x50'), 'state{state="open"}': '0 1 0x50' }, [], [31, 32, 45]],
    ['tripping but closing', { ...closed('1x40'), 'state{state="open"}': '0x40', ...reopened('1+1x40') }, [], [35]],
    [
      'two instances that are each open for less',
      {
        ...closed('0x20 1x30'),
        'state{state="open"}': '1x20 0x30',
        'state{state="closed",pod="b"}': '1x15 0x20 1x20',
        'state{state="open",pod="b"}': '0x15 1x20 0x20',
      },
      [],
      [30, 31, 32],
    ],
  ],
  SwitchgearCircuitFlapping: [
    ['a trip every four minutes', { ...flapping, ...shadow('0x60') }, [42, 60], [38]],
    ['the same in shadow', { ...flapping, ...shadow('1x60') }, [], [42, 60]],
    ['three trips and no more', threeTrips, [], [22, 28, 53]],
    ['being forced open again and again', { ...openings, 'trips_total{}': '0x60' }, [], [42, 60]],
    [
      'one long outage',
      { 'transitions_total{from="closed",to="open"}': '0 1x60', ...reopened('0+1x60'), 'trips_total{}': '0+1x60' },
      [],
      [42, 60],
    ],
  ],
  SwitchgearCircuitLeftForced: [
    ['an hour forced open', forcedOpen('1x70 0x5'), [60, 70], [59, 71]],
    ['an hour forced closed', { 'forced{state="closed"}': '1x70' }, [60], []],
    ['an hour with a key forced', { ...forcedOpen('0x70'), 'keys_forced{}': '2x70' }, [60], [59]],
  ],
  SwitchgearKeyStuckOpen: [
    ['a key that stays open', { 'keys_longest_open_seconds{}': '0+60x40 0x5', ...shadow('0x50') }, [31, 40], [30, 41]],
    ['the same in shadow', { 'keys_longest_open_seconds{}': '0+60x40', ...shadow('1x50') }, [], [31, 40]],
  ],
  SwitchgearRateLimited: [
    ['refusals that go on', rateLimit('0+20x20 400x10'), [6, 20], [5, 24]],
    ['one burst', rateLimit('0x10 500x20'), [], [11, 15, 16, 17]],
    ['a refusal now and then', rateLimit('0+1x30'), [], [30]],
  ],
  SwitchgearOverloaded: [
    ['refusals under a lowered limit', { ...bulkhead('4x30', '0+20x30'), ...limit('4x30') }, [6, 30], [5]],
    ['refusals at the maximum', { ...bulkhead('10x30', '0+20x30'), ...limit('10x30') }, [], [30]],
    ['a lowered limit that refuses nothing', { ...bulkhead('4x30', '0x30'), ...limit('4x30') }, [], [30]],
  ],
  SwitchgearHighFailureRate: [
    [
      'failures beside a key that is open',
      { 'calls_total{operation="a",outcome="failure"}': '0+15x30', ...age('0x30', 'key') },
      [30],
      [],
    ],
    [
      'an outage with too few calls to trip',
      { 'calls_total{operation="a",outcome="failure"}': '0+15x30' },
      [7, 30],
      [4],
    ],
    [
      'a rare operation beside a busy one',
      { ...calls, 'calls_total{operation="b",outcome="failure"}': '0+3x30' },
      [8],
      [4],
    ],
    ['background failures', { ...calls, 'calls_total{operation="a",outcome="failure"}': '0+5x30' }, [], [30]],
  ],
  SwitchgearHighFallbackRate: [
    ['a fifth of the calls', { ...calls, 'fallbacks_total{operation="a",kind="stale"}': '0+20x30' }, [7, 30], [4]],
    [
      'an operation beside one that is open',
      { ...allFallBack, 'last_incident_age_seconds{scope="operation",operation="b"}': '0x30' },
      [30],
      [],
    ],
    ['a breaker that is forced open', { ...allFallBack, ...forcedOpen('1x30') }, [], [7, 30]],
    ['an instance beside one that is forced open', { ...allFallBack, ...elsewhere(forcedOpen('1x30')) }, [7], []],
    ['a twentieth', { ...calls, 'fallbacks_total{operation="a",kind="stale"}': '0+5x30' }, [], [30]],
    [
      'a handful of calls',
      {
        'calls_total{operation="a",outcome="failure"}': '0+0.5x30',
        'fallbacks_total{operation="a",kind="stale"}': '0+0.5x30',
      },
      [],
      [30],
    ],
  ],
  SwitchgearHighTimeoutRate: [
    ['a tenth of the calls', { ...calls, 'timeouts_total{operation="a",phase="read"}': '0+10x30' }, [7, 30], [4]],
    ['a fiftieth', { ...calls, 'timeouts_total{operation="a",phase="read"}': '0+2x30' }, [], [30]],
  ],
  SwitchgearRetryBudgetExhausted: [
    ['failures that outrun the budget', overBudget('0+20x30'), [17, 30], [14]],
    ['the same during an incident', { ...overBudget('0+20x30'), ...age('0x30') }, [], [17, 30]],
    ['one burst', overBudget('0x5 500x30'), [], [8, 21, 22]],
    ['retries within the budget', { ...overBudget('0x30'), 'retries_total{outcome="sent"}': '0+20x30' }, [], [30]],
  ],
  SwitchgearBulkheadSaturated: [
    ['full in shadow', { ...bulkhead('10x30', '0x30'), ...shadow('1x30') }, [], [20]],
    ['nearly full', bulkhead('9x20 2x10', '0x30'), [6, 20], [5, 21]],
    [
      'bursts that only queue, on each instance in turn',
      { ...bulkhead('10 0 '.repeat(15).trim(), '0x30'), ...elsewhere(bulkhead('0 10 '.repeat(15).trim(), '0x30')) },
      [],
      [10, 21],
    ],
    ['refusals during an incident', { ...bulkhead('10x30', '0+20x30'), ...age('0x30') }, [], [10, 30]],
    ['full only between scrapes', bulkhead('1x30', '0+6x30'), [8], [4]],
    ['a refusal now and then', bulkhead('1x30', '0+1x30'), [], [30]],
    ['one burst', bulkhead('1x30', '0x10 50x20'), [], [11, 15, 16, 17]],
  ],
  SwitchgearFleetDisconnected: [
    ['Redis staying away', { 'fleet_connected{}': '1x4 0x15 1x10' }, [12, 20], [9, 24]],
    ['a restart of Redis', { 'fleet_connected{}': '1x4 0 0 1x20' }, [], [6, 10, 11, 12]],
  ],
  SwitchgearOutboxGrowing: [
    ['filling', pending('0+50x30', '0+60x30'), [13, 30], [9]],
    ['draining', pending('3000-50x30', '3000x30'), [], [15, 30]],
    ['keeping up', pending('0+1x30', '1x30'), [], [30]],
  ],
  SwitchgearOutboxStalled: [
    ['a write that gets nowhere', pending('1x30', '3000+60x30'), [11], [10]],
    ['forced open, and then released', { ...pending('1x40', '4000+60x40'), ...forcedOpen('1x10 0x30') }, [27], [5, 20]],
  ],
  SwitchgearOutboxNeedsDecision: [
    ['a dead letter', { 'outbox_writes{operation="a",state="dead"}': '0x5 1x5 0x5' }, [6], [5, 12]],
    ['a write in doubt', { 'outbox_writes{operation="a",state="in-doubt"}': '0x5 1x5' }, [6], [5]],
    ['pending writes', pending('9x30', '9x30'), [], [20]],
  ],
  SwitchgearOutboxOrphaned: [
    ['writes of a renamed operation', { 'outbox_orphaned_writes{operation="a"}': '0x5 3x5 0x5' }, [7], [5, 13]],
  ],
  SwitchgearOutboxDown: [['a store that stays away', { 'outbox_up{}': '1 0 1x5 0x10' }, [10], [1, 2, 9]]],
};

/** Runs promtool's unit tests on some rules, for a dependency of this name, and gives what it has to complain of. */
function promtool(rules, alert, dependency, series, firing, quiet) {
  const own = `job="shop",dependency=${JSON.stringify(dependency)}`;
  const input_series = Object.entries(series).map(([name, values]) => ({
    series: `switchgear_${name.replace('{', name.includes('instance=') ? `{${own},` : `{${own},instance="a",`)}`,
    values,
  }));
  return alertComplaints(rules, `alertname="${alert}",${own}`, input_series, firing, quiet);
}

test('every rule has a case in which it fires and one in which it is quiet', () => {
  const covered = Object.keys(CASES).filter((alert) =>
    [2, 3].every((list) => CASES[alert].some((each) => each[list].length > 0)),
  );
  expect(covered).toEqual(parse(SHIPPED).groups[0].rules.map(({ alert }) => alert));
});

test.each(Object.entries(CASES).flatMap(([alert, cases]) => cases.map((each) => [alert, ...each])))(
  '%s on %s',
  (alert, _, series, firing, quiet) => {
    expect(promtool(SHIPPED, alert, 'payments', series, firing, quiet)).toBe('');
    expect(promtool(alertRules(['catalog', 'payments']), alert, 'payments', series, firing, quiet)).toBe('');
  },
);

test.each([
  'a.b',
  'GET /items/{id}?x=(1|2)*',
  'say "hi" \\ \'there\' # no',
  '{{ .Value }}: [ $1',
  'two\nlines\t日本😀',
])('rules for the dependency %j fire for it and for no other', (name) => {
  const [, series] = CASES.SwitchgearCircuitOpened[0];
  const rules = alertRules([name, 'other\u202e']);
  expect(promtool(rules, 'SwitchgearCircuitOpened', name, series, [11], [10])).toBe('');
  expect(promtool(rules, 'SwitchgearCircuitOpened', 'a-b', series, [], [11])).toBe('');
});
