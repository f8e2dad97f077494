import { amount, count, sentences } from '../figures.ts';
import { ago, type Check } from './evidence.ts';

/** The outbox's store can't be read. */
export const unreadableOutbox: Check = ({ figures, downForMs }) => {
  if (figures.outbox?.up !== false) return undefined;
  const detail =
    'Its store failed, or took over a second. While it is down, writes can be neither queued nor delivered.';
  return {
    kind: 'outbox',
    level: 'trouble',
    title: 'Outbox unreadable',
    detail,
    since: ago(figures, downForMs.outbox),
  };
};

/** Some writes wait for a person. */
export const undecidedWrites: Check = ({ figures: { outbox } }) => {
  if (!outbox?.up || outbox.dead + outbox.inDoubt === 0) return undefined;
  const { dead, inDoubt } = outbox;
  const detail = sentences(
    inDoubt > 0 && `${amount(inDoubt)} in doubt: sent, but with no proof of being applied.`,
    dead > 0 && `${amount(dead)} dead: refused for good by the upstream.`,
    'Look with “switchgear outbox list”, then retry or drop each.',
  );
  const size = dead + inDoubt;
  return { kind: 'outbox', level: 'trouble', title: `${count(size, 'write')} to decide`, detail, size };
};

/** Some writes belong to an operation that is gone. */
export const orphanedWrites: Check = ({ figures: { outbox } }) => {
  if (!outbox?.up || outbox.orphaned === undefined) return undefined;
  const detail =
    'No running process declares their operation, so nothing will send them. After a rename, use “switchgear outbox reassign”.';
  const size = outbox.orphaned;
  return { kind: 'outbox', level: 'trouble', title: `${count(size, 'write')} orphaned`, detail, size };
};

/** Some writes have yet to be delivered. */
export const queuedWrites: Check = ({ figures }) => {
  const { outbox } = figures;
  if (!outbox?.up) return undefined;
  const size = outbox.pending - (outbox.orphaned ?? 0);
  if (size === 0) return undefined;
  const detail = 'The outbox keeps trying to deliver what is queued.';
  const since = ago(figures, outbox.oldestAgeMs);
  return { kind: 'outbox', level: 'warning', title: `${count(size, 'write')} queued`, detail, since, size };
};

/** The fleet's store can't be reached. */
export const fleetOutOfTouch: Check = ({ figures, downForMs }) => {
  if (figures.fleet?.connected !== false) return undefined;
  const detail = 'Redis is down, slow or unreadable, so this instance decides by its own calls alone.';
  return { kind: 'fleet', level: 'warning', title: 'Fleet out of touch', detail, since: ago(figures, downForMs.fleet) };
};
