import type { Settings } from '../../core/settings.ts';
import { fail, type Place, type Rules } from '../../lint/rule.ts';

const FORCED = { open: 'every call is refused', closed: 'no outage can open it' };

/** The rules that only a switchgear.yaml can break. `locate` gives the line of an option's path. */
export const SWITCHGEAR_RULES: Rules<Settings & { locate(key: string): Place }> = {
  'not-deciding': {
    // Only a warning: both modes are normal during a roll-out or an incident, when a failed build would be in the way.
    severity: 'warning',
    about: 'The breaker is in shadow, or is forced open or closed.',
    check: ({ shadow, force, locate }) =>
      [
        shadow && {
          text: 'it is in shadow',
          so: 'neither the breaker nor the bulkhead protects anything',
          fix: 'remove shadow once it would refuse calls only in real incidents',
          at: locate('shadow'),
        },
        force && {
          text: `it is forced ${force}`,
          so: FORCED[force],
          fix: 'remove force once the need for it has passed',
          at: locate('force'),
        },
      ].flatMap((fault) => (fault ? [fail(fault)] : [])),
  },
};
