import type { Settings } from '../core/settings.ts';
import { amount, count, latency } from './figures.ts';
import type { ShownIncident } from './status.ts';

function failuresOf({ calls, failures, timeouts = 0, status }: ShownIncident): string {
  const share = `${amount(failures)} of ${count(calls, 'call')}`;
  if (timeouts === failures) return `${share} timed out`;
  const last = status === undefined ? '' : `, the last with HTTP ${status}`;
  if (timeouts === 0) return `${share} failed with errors${last}`;
  return `${share} failed: ${count(timeouts, 'timeout')} and ${count(failures - timeouts, 'error')}${last}`;
}

/** Why a breaker opened, with the figures that it went by. It is a clause that can follow "because". */
export function causeOf(incident: ShownIncident, { breaker }: Settings): string {
  const { calls, failures, timeouts, slow, overdue } = incident;
  switch (incident.reason) {
    case 'failure-rate':
      return failuresOf(incident);
    case 'slow-rate': {
      const limit = breaker.mode !== 'auto' && breaker.slow ? ` (over ${latency(breaker.slow.after)})` : '';
      return `${amount(slow)} of ${count(calls, 'call')} were slow${limit}`;
    }
    case 'overdue': {
      const others = failures > 0 ? `, and ${amount(failures)} ${timeouts === failures ? 'timed out' : 'failed'}` : '';
      return `${count(overdue, 'call')} hung, with no answer long after one was due${others}`;
    }
    case 'fleet':
      return 'the fleet had voted to open';
    case 'restored':
      return 'a snapshot from during an incident was restored';
  }
}

/** The name of an operation that has a breaker of its own. */
export function operationName(operation: string): string {
  return operation === '' ? 'calls with no operation' : operation;
}
