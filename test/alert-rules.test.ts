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
const trip = { 'trips_total{}': '0x10 1x20' };
const open = { ...closed('0x30'), 'state{state="open"}': '1x30' };
const threeOpenings = { 'transitions_total{from="closed",to="open"}': '0x15 1x2 2x2 3x20' };
const threeTrips = { ...threeOpenings, 'trips_total{}': '0x15 1x2 2x2 3x20' };
const allFallBack = { ...calls, 'fallbacks_total{operation="a",kind="stale"}': '0+100x30' };
const overBudget = (values) => ({ 'retries_total{outcome="over-budget"}': values });
/** The same series on another instance. */
const elsewhere = (series) =>
  Object.fromEntries(Object.entries(series).map(([name, values]) => [name.replace('{', '{instance="b",'), values]));

const CASES = {
  SwitchgearCircuitOpened: [
    ['a trip that no scrape saw open', { 'trips_total{}': '0x10 1x20', ...closed('1x30') }, [11, 14], [10, 17]],
    [
      'a trip before the first scrape',
      { 'trips_total{}': '_x10 1x20', 'last_trip_timestamp_seconds{}': '_x10 590x20' },
      [10, 14],
      [9, 16],
    ],
    [
      'an old trip that Prometheus sees for the first time',
      { 'trips_total{}': '_x20 1x10', 'last_trip_timestamp_seconds{}': '_x20 60x10' },
      [],
      [20, 22],
    ],
    ['a restart', { 'trips_total{}': '3x10 0x20' }, [], [11, 13]],
    ['a trip in shadow', { ...trip, ...shadow('1x30') }, [], [11, 14]],
    ['a trip, and shadow only afterwards', { ...trip, ...shadow('0x11 1x20') }, [11, 14], []],
    ['a trip beside an instance in shadow', { ...trip, ...shadow('0x30'), ...elsewhere(shadow('1x30')) }, [11], []],
  ],
  SwitchgearCircuitWouldHaveOpened: [
    ['a trip in shadow', { ...trip, ...shadow('1x30') }, [11, 14], [10, 17]],
    ['a trip, and shadow only afterwards', { ...trip, ...shadow('0x11 1x20') }, [], [11, 14]],
  ],
  SwitchgearCircuitStuckOpen: [
    [
      'one long cooldown',
      { ...closed('0x20 1x10'), 'state{state="open"}': '1x20 0x10', 'trips_total{}': '1x30' },
      [10, 20],
      [9, 21],
    ],
    [
      'probes that keep failing between scrapes',
      { ...closed('0x30'), 'state{state="open"}': '0x30', ...reopened('1+1x30') },
      [12],
      [9],
    ],
    ['a breaker that is forced open', { ...open, ...forcedOpen('1x30'), ...shadow('0x30') }, [], [12, 30]],
    [
      'shadow, and then ten minutes without',
      { ...open, ...forcedOpen('0x30'), ...shadow('1x14 0x15') },
      [26],
      [12, 20],
    ],
    ['several workers behind one scrape', { ...open, 'state{state="open"}': '4x30' }, [12], []],
    [
      'half-open with no calls, while keys trip',
      { ...closed('0x30'), 'state{state="open"}': '0x30', ...reopened('0x30'), 'trips_total{}': '1+1x30' },
      [],
      [12],
    ],
    [
      'half-open with no calls',
      { ...closed('1 0x30'), 'state{state="open"}': '0 1 0x30', 'trips_total{}': '0 1x30' },
      [],
      [11, 12, 25],
    ],
    ['tripping but closing', { ...closed('1x30'), 'state{state="open"}': '0x30', ...reopened('1+1x30') }, [], [25]],
    [
      'two instances that are each open for less',
      {
        ...closed('0x6 1x20'),
        'state{state="open"}': '1x6 0x20',
        'state{state="closed",pod="b"}': '1x4 0x7 1x20',
        'state{state="open",pod="b"}': '0x4 1x7 0x20',
      },
      [],
      [10, 11, 12],
    ],
  ],
  SwitchgearCircuitFlapping: [
    ['three trips', { ...threeTrips, ...shadow('0x40') }, [22, 28], [21, 33]],
    ['three trips in shadow', { ...threeTrips, ...shadow('1x40') }, [], [22, 28]],
    ['being forced open three times', { ...threeOpenings, 'trips_total{}': '0x40' }, [], [22, 28]],
    [
      'one long outage',
      {
        'transitions_total{from="closed",to="open"}': '0 1x30',
        ...reopened('0+1x30'),
        'trips_total{}': '0+1x30',
      },
      [],
      [10, 20],
    ],
  ],
  SwitchgearCircuitLeftForced: [
    ['an hour forced open', forcedOpen('1x70 0x5'), [60, 70], [59, 71]],
    ['an hour forced closed', { 'forced{state="closed"}': '1x70' }, [60], []],
    ['an hour with a key forced', { ...forcedOpen('0x70'), 'keys_forced{}': '2x70' }, [60], [59]],
  ],
  SwitchgearKeyStuckOpen: [
    ['a key that stays open', { 'keys_longest_open_seconds{}': '0+60x20 0x5', ...shadow('0x30') }, [11, 20], [10, 21]],
    ['the same in shadow', { 'keys_longest_open_seconds{}': '0+60x20', ...shadow('1x30') }, [], [11, 20]],
  ],
  SwitchgearHighFailureRate: [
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
    ['one burst', overBudget('0x5 500x30'), [], [8, 21, 22]],
    ['retries within the budget', { ...overBudget('0x30'), 'retries_total{outcome="sent"}': '0+20x30' }, [], [30]],
  ],
  SwitchgearBulkheadSaturated: [
    ['full in shadow', { ...bulkhead('10x30', '0x30'), ...shadow('1x30') }, [], [20]],
    ['nearly full', bulkhead('9x20 2x10', '0x30'), [5, 20], [4, 21]],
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
