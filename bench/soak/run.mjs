// Runs two instances of a service through mixed faults with every feature on, and fails unless every call settles once
// and nothing grows. Usage: node bench/soak/run.mjs [minutes]
import { deepEqual, equal, ok } from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { queryObjects } from 'node:v8';
import { start } from '../harness/processes.mjs';
import { row } from '../harness/table.mjs';
import { summarise } from '../summarise.mjs';
import { Load } from './load.mjs';
import { startRedis } from './redis.mjs';
import { startInstance } from './service.mjs';

const PHASE_MS = 2500;
const REST_MS = 1500;
/** How much a figure's median may rise from the second quarter of the run to the last. The first is the warm-up. */
const SLACK = { 'Heap, kB': 1000, 'Sockets and files': 10, Listeners: 0, Timers: 3 };

const minutes = Number(process.argv[2] ?? 10);
ok(minutes >= 2 && minutes <= 24 * 60, `Give the minutes, from 2 to 1440, and not ${process.argv[2]}`);
const root = mkdtempSync(join(tmpdir(), 'switchgear-soak-'));
process.on('exit', () => rmSync(root, { recursive: true, force: true }));
const upstream = await start(new URL('upstream.mjs', import.meta.url));
const redis = await startRedis();
const instances = await Promise.all(
  [1, 2].map(() => startInstance(mkdtempSync(`${root}/`), upstream.origin, redis.url)),
);
const load = new Load(instances);

process.removeAllListeners('warning').on('warning', ({ code, name, message }) => {
  if (code !== 'FLEET_UNAVAILABLE' && name !== 'ExperimentalWarning') load.faults.add(`A warning: ${message}`);
});

/** What an operator or Redis does during a phase. There is one more than there are faults, so the pairs change. */
const EVENTS = [
  redis.freeze,
  redis.kill,
  () => instances[0].catalog.force('open'),
  () => instances[1].catalog.force('closed'),
  () => instances[1].tenants.restore(JSON.parse(JSON.stringify(instances[0].tenants.snapshot()))),
  ...Array(upstream.faults.length - 4).fill(() => {}),
];

let phases = 0;
async function phase(fault) {
  await upstream.ask(fault);
  EVENTS[phases++ % EVENTS.length]();
  for (const instance of instances) instance.reconfigure(phases);
  await Promise.all([load.offer(PHASE_MS), ...instances.map((instance) => instance.look())]);
  redis.mend();
  for (const { catalog } of instances) catalog.release();
}

const Timeout = Object.getPrototypeOf(setTimeout(() => {})).constructor;

/** Measures once the calls have had time to end. */
async function atRest() {
  await sleep(REST_MS);
  equal(load.pending, 0, 'Calls are still unanswered');
  equal(load.firstAttempts, load.made, 'Each call must have one outcome');
  // It collects the garbage first, and sees the timers that don't keep the process alive too.
  const timers = queryObjects(Timeout, { format: 'summary' }).filter((text) => text.includes('_destroyed: false'));
  ok(timers.length > 0, 'The timers must be found: the fleets and the outboxes each have some');
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  const onProcess = process.eventNames().reduce((sum, name) => sum + process.listenerCount(name), 0);
  return {
    'Heap, kB': (heapUsed + arrayBuffers) / 1000,
    'Sockets and files': readdirSync('/dev/fd').length,
    Listeners: getEventListeners(load.signal, 'abort').length + onProcess,
    Timers: timers.length,
  };
}

const samples = [];
for (const untilMs = performance.now() + minutes * 60_000; performance.now() < untilMs; ) {
  for (const fault of [...upstream.faults.slice(1), 'none']) await phase(fault);
  samples.push(await atRest());
  console.error(JSON.stringify(samples.at(-1)));
}

const leftovers = await Promise.all(instances.map((instance) => instance.stop()));
const { applied } = await upstream.ask('count');
await upstream.stop();
redis.kill();

const stats = instances.flatMap(({ all }) => all.map((each) => each.stats()));
const total = (list, read) => list.reduce((sum, each) => sum + read(each), 0);
const exercised = {
  trips: total(stats, ({ trips }) => trips),
  'changes of state from the fleet': total(instances, ({ seen }) => seen.fleet),
  retries: total(stats, ({ retries }) => retries.sent),
  'refusals in a ramp-up': total(stats, ({ refusals }) => refusals.rampUp),
  'would-be refusals in shadow': total(stats, ({ wouldRefuse }) => wouldRefuse.circuitOpen),
  'keys dropped': total(stats, ({ keys }) => keys.dropped),
  'reloads applied': total(instances, ({ seen }) => seen.applied),
  'reloads refused': total(instances, ({ seen }) => seen.refused),
};
console.log(`${load.made} calls and ${load.writes} writes; the longest took ${Math.round(load.longestMs)} ms`);
console.log(
  Object.entries(exercised)
    .map(([name, count]) => `${count} ${name}`)
    .join(', '),
);
console.log(`\n${row(['At rest', 'Second quarter', 'Last quarter'])}\n|---|---|---|`);
const quarter = Math.floor(samples.length / 4);
for (const [name, slack] of Object.entries(SLACK)) {
  const [early, late] = [samples.slice(quarter, 2 * quarter), samples.slice(-quarter)].map((some) =>
    summarise(some.map((sample) => sample[name])),
  );
  console.log(row([name, early, late]));
  if (late.median > early.median + slack) load.faults.add(`${name} grew`);
}

for (const [name, count] of Object.entries(exercised)) ok(count > 0, `There were no ${name}`);
deepEqual([...load.faults], []);
deepEqual(leftovers, [{ backlog: [] }, { backlog: [] }], 'The outboxes must drain');
equal(applied, load.writes, 'Each write must be applied, under one key');
equal(
  total(stats, ({ bulkhead }) => bulkhead.active + bulkhead.queued),
  0,
  'No slot may be held',
);
console.log('\nEvery call settled once, every write was applied, and nothing grew.');
