import { equal } from 'node:assert/strict';
import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';

/** Proves that a scrape has every call, in its counter and in its histogram. */
export function checkScrape(scrape, calls) {
  const counter = /^switchgear_calls_total\{.*outcome="success".*\} (\d+)$/m;
  const histogram = /^switchgear_call_duration_seconds_count\{.*\} (\d+)$/m;
  for (const series of [counter, histogram]) equal(Number(series.exec(scrape)?.[1]), calls, `${series} must count all`);
}

/** Proves that a recording has a whole line for every call. */
export async function checkRecording(path, calls) {
  let successes = 0;
  for await (const line of createInterface({ input: createReadStream(path) })) {
    if (JSON.parse(line).outcome === 'success') successes++;
  }
  equal(successes, calls, `The recording has ${successes} of ${calls} calls`);
}
