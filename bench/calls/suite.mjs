import { ratio } from '../harness/table.mjs';

const ALL = ['switchgear', 'opossum', 'cockatiel'];
const SUCCESS = { contenders: ALL, peers: ['opossum'] };
// opossum has no signal for a call, only one for the whole breaker.
const SIGNAL = { contenders: ['switchgear', 'cockatiel'], peers: ['cockatiel'], readsSignal: true };
const OPEN = { contenders: ALL, peers: ['opossum', 'cockatiel'], inFlight: 1, open: true };

/** The time of one guarded call, beside the peers. */
export const calls = {
  name: 'calls',
  script: new URL('measure.mjs', import.meta.url),
  heading: 'A call through a timeout, a breaker, a bulkhead and a fallback, in ns. Switchgear is self-tuning:',
  columns: ['Case', 'Switchgear', 'opossum 10', 'cockatiel 4', 'Ratio to the faster peer'],
  cases: [
    { id: 'success-single', label: 'Success, 1 in flight', inFlight: 1, ...SUCCESS },
    { id: 'success-many', label: 'Success, 100 in flight', inFlight: 100, ...SUCCESS },
    { id: 'signal-single', label: 'Reading the signal, 1 in flight', inFlight: 1, ...SIGNAL },
    { id: 'signal-many', label: 'Reading the signal, 100 in flight', inFlight: 100, ...SIGNAL },
    { id: 'open-fallback', label: 'Open, answered by the fallback', ...OPEN },
    { id: 'open-rejected', label: 'Open, rejected', rejects: true, ...OPEN },
  ],
  rows({ label, peers }, figure) {
    const theirs = peers.map((peer) => figure(peer, 'ns'));
    const fastest = theirs.includes(undefined) ? undefined : theirs.sort((a, b) => a.median - b.median)[0];
    const times = ALL.map((contender) => figure(contender, 'ns'));
    return [[label, ...times, ratio(times[0], fastest)]];
  },
};
