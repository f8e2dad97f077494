import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { dependency, queue } from '../src/index.ts';
import { fakeClock } from '../src/testing/index.ts';
import { heard, watch } from './support/calls.ts';
import { newFile, open, settlesTo, shiftTimes } from './support/outboxes.ts';
import { eventually } from './support/servers.ts';

/** A process with a dependency whose own timeout is 2 s. `declare` adds a queued operation. */
function service(place, options) {
  const outbox = open(place, { timeout: '5s' });
  const reports = dependency('reports', { timeout: { total: '2s' }, ...options });
  onTestFinished(() => reports.close());
  const declare = (name, work, { orderingKey = false, keyLifetime, ...rest } = {}) =>
    reports.operation(name, work, { idempotent: true, fallback: queue({ outbox, orderingKey, keyLifetime }), ...rest });
  return { outbox, reports, declare };
}

/** Work that runs until the test lets it end. */
function held() {
  const ends = [];
  const end = () => {
    for (const each of ends) each();
  };
  return { work: () => new Promise((resolve) => ends.push(resolve)), runs: () => ends.length, end };
}

const MINUTE = { timeout: { total: '1m' } };

test("each write's lease follows its operation's timeout, given in code or by name", async () => {
  const place = newFile();
  const { reports, declare } = service(place, { force: 'open', operations: { named: { timeout: { total: '2m' } } } });
  const leases = {};
  const work = (name) => () => {
    const database = new Sqlite(place);
    const sql = 'SELECT held_until - changed_at FROM switchgear_outbox WHERE operation = ?';
    leases[name] = database.prepare(sql).pluck().get(name);
    database.close();
  };
  await declare('plain', work('plain'))();
  await declare('long', work('long'), MINUTE)();
  await declare('named', work('named'))();
  reports.configure({ force: undefined });
  await eventually(() => expect(leases).toEqual({ plain: 12_000, long: 70_000, named: 130_000 }));
});

test("no other process takes over a write that runs past its dependency's timeout", async () => {
  const place = newFile();
  const slow = held();
  const first = service(place, { force: 'open' });
  await first.declare('export', slow.work, MINUTE)();
  first.reports.configure({ force: undefined });
  await eventually(() => expect(slow.runs()).toBe(1));

  shiftTimes(place, -30_000);
  service(place).declare('export', slow.work, MINUTE);
  await sleep(1500);
  slow.end();
  expect(slow.runs()).toBe(1);
  await settlesTo(first.outbox, []);
});

test("a write waits out a slower operation's live write of the same ordering key", async () => {
  const clock = fakeClock();
  const { declare } = service(newFile(), { clock });
  const slow = held();
  const orderingKey = () => 'a';
  const exported = declare('export', slow.work, { ...MINUTE, orderingKey })();
  const next = watch(declare('rename', () => 'renamed', { orderingKey }).sourced());
  await eventually(() => expect(slow.runs()).toBe(1));
  await clock.advance('50s');
  slow.end();
  await exported;
  await eventually(() => expect(next.settled).toBe(true));
  expect(next).toMatchObject({ value: { source: 'queued' } });
});

test("a write is not sent again if the upstream may forget its key within the operation's timeout", async () => {
  const place = newFile();
  const { reports, declare } = service(place);
  const deliveries = heard(reports, 'delivery');
  let runs = 0;
  const lost = () => {
    runs++;
    reports.configure({ force: 'open' });
    throw new Error('no answer');
  };
  await declare('export', lost, { ...MINUTE, keyLifetime: '1h' })();
  shiftTimes(place, -3_550_000);
  reports.configure({ force: undefined });
  await eventually(() => expect(deliveries).toHaveLength(1));
  expect([deliveries[0].outcome, runs]).toEqual(['in-doubt', 1]);
});
