// What stale() adds to a call that succeeds, beside the time that parsing the same value from JSON takes.
import { deepEqual } from 'node:assert/strict';
import { dependency, stale } from '../dist/index.mjs';
import { summarise } from './summarise.mjs';

const row = (id) => ({ id, name: `item ${id}`, tags: ['a', 'b'], price: { cents: id, currency: 'EUR' } });
const rows = (count) => Array.from({ length: count }, (_, id) => row(id));
const VALUES = { '10 rows': rows(10), '1,000 rows': rows(1000), '1,000 rows and a Date': [...rows(1000), new Date()] };

async function microseconds(run) {
  const began = performance.now();
  let runs = 0;
  for (; performance.now() - began < 200; runs++) await run();
  return ((performance.now() - began) * 1000) / runs;
}

console.log('| Value | Bytes | A call with `stale()`, µs | `JSON.parse`, µs | Ratio |\n|---|---|---|---|---|');
for (const [name, value] of Object.entries(VALUES)) {
  let work = () => value;
  const fallback = stale({ maxAge: '1h', scope: 'shared' });
  const read = dependency('bench', { timeout: { total: '1s' } }).operation('read', () => work(), { fallback });
  const text = JSON.stringify(value);
  const rounds = [];
  while (rounds.length < 7) rounds.push([await microseconds(read), await microseconds(() => JSON.parse(text))]);
  work = () => Promise.reject(new Error('down'));
  deepEqual(await read(), value);
  const [ours, parsing] = [0, 1].map((index) => summarise(rounds.map((round) => round[index])));
  console.log(
    `| ${name} | ${text.length} | ${ours.text} | ${parsing.text} | ${(ours.median / parsing.median).toFixed(1)} |`,
  );
}
