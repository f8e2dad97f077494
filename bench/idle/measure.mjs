// Prints the memory and the CPU time that one library's idle dependencies take.
import { equal } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { SETTINGS } from '../guards/settings.mjs';
import { chosen } from '../harness/chosen.mjs';
import { stopwatch } from '../harness/stopwatch.mjs';
import { summarise } from '../summarise.mjs';
import { DEPENDENCIES, idle } from './suite.mjs';

const { guard } = await import(`../guards/${chosen(idle).contender}.mjs`);
setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

async function heldBytes() {
  // ArrayBuffers are freed in the background, after the collection that found them dead.
  for (let i = 0; i < 2; i++) {
    collect();
    await sleep(50);
  }
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

let runs = 0;
const work = async () => ++runs;
const fallback = () => 'fallback';
const make = (name) => guard(work, { name, fallback });

async function callEach(calls) {
  runs = 0;
  for (const [index, call] of calls.entries()) equal(await call(), index + 1);
}

// What a library loads or compiles on first use belongs to no one dependency.
await callEach([make('first')]);
const baseBytes = await heldBytes();
const all = Array.from({ length: DEPENDENCIES }, (_, index) => make(`dependency-${index}`));
const unusedBytes = ((await heldBytes()) - baseBytes) / DEPENDENCIES;

await callEach(all);
// A dependency is idle once any timer that its call set has run out.
await sleep(SETTINGS.timeoutMs * 2);
const usedBytes = ((await heldBytes()) - baseBytes) / DEPENDENCIES;

// The middle of three seconds, since the collector's threads may still be at work in one of them.
const seconds = [];
while (seconds.length < 3) {
  const elapsed = stopwatch();
  await sleep(1000);
  const { wallNs, cpuNs } = elapsed();
  seconds.push((cpuNs / wallNs) * 1e6);
}

// This also keeps every one of them from being collected before it is measured.
await callEach(all);
console.log(JSON.stringify({ unusedBytes, usedBytes, cpuUsPerSecond: summarise(seconds).median }));
