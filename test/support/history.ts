import { expect } from 'vitest';
import { json } from './command.ts';
import { EPOCH, workload } from './workload.ts';

const STATUSES = { success: 200, failure: 503, ignored: 404 };

/** A workload's calls with a status each, shared among instances in turn. */
export function calls({ instances = 1, dependency = 'stock', ...traffic } = {}) {
  return workload(traffic).map((call, index) => ({
    status: STATUSES[call.outcome],
    ...call,
    dependency,
    instance: 1 + (index % instances),
  }));
}

/** The flags that read the first so many seconds of a workload. */
export function reading(url, seconds = 3600) {
  return ['--prometheus', url, '--from', new Date(EPOCH - 60_000).toISOString(), '--to', `${EPOCH / 1000 + seconds}`];
}

/** What a command gives for the one dependency of a job. */
export async function ofJob(command, url, job, ...flags) {
  const { dependencies } = await json(command, ...reading(url), '--match', `job=${job}`, ...flags);
  if (dependencies.length !== 1) throw new Error(`${job} has ${dependencies.map(({ name }) => name)}`);
  return dependencies[0];
}

/** The counts that some calls should give. */
export function countsOf(all) {
  const having = (outcome) => all.filter((call) => call.outcome === outcome).length;
  return { calls: all.length, failures: having('failure'), ignored: having('ignored') };
}

/** Incidents as [from, to] in seconds of the workload. */
export function secondsOf(incidents) {
  return incidents.map(({ start, end }) => [start, end].map((time) => (Date.parse(time) - EPOCH) / 1000));
}

/** Matches [from, to] pairs to within so many seconds. */
export function near(outages, seconds) {
  return outages.map((edges) => edges.map((edge) => expect.toSatisfy((found) => Math.abs(found - edge) <= seconds)));
}
