import { SCENARIO, SETTINGS } from './scenario.mjs';

const { perSecondPerRoute, hangsAtMs, recoversAtMs, patienceMs, cap } = SCENARIO;
const { timeoutMs, slots, windowMs, cooldownMs } = SETTINGS;

/** The contenders' names in a table. */
export const LABELS = {
  unprotected: 'None',
  switchgear: 'Switchgear',
  opossum: 'opossum 10',
  cockatiel: 'cockatiel 4',
};
const contenders = Object.keys(LABELS);

const COLUMNS = {
  healthyP99Ms: 'Healthy route p99, ms',
  healthyErrors: 'Healthy route errors',
  sickP99Ms: 'Sick route p99, ms',
  inbound: 'Peak sockets in',
  outbound: 'Peak sockets out',
  residentMb: 'Peak memory, MB',
  duringHang: 'Sent to the hang',
  waiting: 'Waiting as it recovers',
  firstSecond: 'Sent in the next second',
  liveAgainMs: 'Live again after, ms',
  lateP99Ms: 'Load ran late, p99 ms',
};

/** What one upstream's hang does to the rest of a service. */
export const outage = {
  name: 'outage',
  script: new URL('measure.mjs', import.meta.url),
  heading: `Two routes take ${perSecondPerRoute} requests a second each, and the upstream of one hangs for ${(recoversAtMs - hangsAtMs) / 1000} s. Users wait ${patienceMs / 1000} s.
Each guard has a ${timeoutMs / 1000} s timeout and a fallback, and Switchgear has nothing else set.
The peers have ${slots} slots, a ${windowMs / 1000} s window, a ${cooldownMs / 1000} s cooldown and one probe.
Latency and errors count from the start of the hang, and a fallback on the healthy route is an error.`,
  columns: ['Shared limit', 'Guard', ...Object.values(COLUMNS)],
  cases: [
    { id: 'unlimited', label: 'None', contenders },
    { id: 'capped', label: `${cap} requests at once`, contenders },
  ],
  rows: ({ label, contenders: ran }, figure) =>
    ran.map((contender) => [label, LABELS[contender], ...Object.keys(COLUMNS).map((name) => figure(contender, name))]),
};
