import { areCurrent } from './rates.ts';
import type { DependencyStatus } from './status.ts';

/** Something about a dependency that an on-call person should know. */
interface Concern {
  /** `bad` where callers or writes are being hurt now. */
  readonly level: 'bad' | 'warn';
  /** The badge's text, if the concern applies. */
  words(status: DependencyStatus): string | false | undefined;
}

const count = (amount: number, thing: string): string =>
  `${amount.toLocaleString('en')} ${thing}${amount === 1 ? '' : 's'}`;
const trippedKeys = ({ keys }: DependencyStatus): number => keys.open + keys.halfOpen - keys.forcedOpen;
const undecided = ({ outbox }: DependencyStatus): number => (outbox?.up ? outbox.dead + outbox.inDoubt : 0);

const openOperations = (status: DependencyStatus): string => count(status.openOperations.length, 'operation');
/** A key's rate limit shows only in the refusals. A forced breaker has no rate limit. */
const isRateLimited = ({ rateLimit, forced, rates }: DependencyStatus): boolean =>
  (rateLimit !== undefined && !forced) || (areCurrent(rates) && rates.rateLimited > 0);
const bulkheadRefuses = ({ rates }: DependencyStatus): boolean => areCurrent(rates) && rates.bulkheadFull > 0;

/** The same thresholds as in the alert rules. */
const FAILING_SHARE = 0.1;
const FULL_SHARE = 0.9;

/** Worst first. */
const CONCERNS: readonly Concern[] = [
  { level: 'bad', words: ({ state, shadow, forced }) => state === 'open' && !shadow && !forced && 'Open' },
  { level: 'bad', words: ({ forced }) => forced === 'open' && 'Forced open' },
  { level: 'bad', words: ({ outbox }) => outbox?.up === false && 'Outbox unreadable' },
  { level: 'bad', words: (each) => undecided(each) > 0 && `${count(undecided(each), 'write')} to decide` },
  {
    level: 'bad',
    words: ({ outbox }) => outbox?.up && outbox.orphaned !== undefined && `${count(outbox.orphaned, 'write')} orphaned`,
  },
  { level: 'bad', words: ({ state, shadow }) => state === 'half-open' && !shadow && 'Half-open' },
  {
    level: 'bad',
    words: (each) => !each.shadow && trippedKeys(each) > 0 && `${count(trippedKeys(each), 'key')} not closed`,
  },
  {
    level: 'bad',
    words: (each) => !each.shadow && each.openOperations.length > 0 && `${openOperations(each)} not closed`,
  },
  { level: 'bad', words: (each) => !each.shadow && isRateLimited(each) && 'Rate limited' },
  { level: 'bad', words: (each) => bulkheadRefuses(each) && 'Bulkhead refusing calls' },
  { level: 'bad', words: ({ keys }) => keys.forcedOpen > 0 && `${count(keys.forcedOpen, 'key')} forced open` },
  {
    level: 'warn',
    words: ({ state, shadow, forced }) => state !== 'closed' && shadow && !forced && 'Would have opened',
  },
  {
    level: 'warn',
    words: (each) => each.shadow && trippedKeys(each) > 0 && `${count(trippedKeys(each), 'key')} would have opened`,
  },
  {
    level: 'warn',
    words: (each) => each.shadow && each.openOperations.length > 0 && `${openOperations(each)} would have opened`,
  },
  { level: 'warn', words: (each) => each.shadow && isRateLimited(each) && 'Would be rate limited' },
  {
    level: 'warn',
    words: ({ bulkhead: { active, limit } }) =>
      active >= limit * FULL_SHARE && (active < limit ? 'Bulkhead nearly full' : 'Bulkhead full'),
  },
  {
    level: 'warn',
    words: ({ rates }) => areCurrent(rates) && rates.failures > rates.calls * FAILING_SHARE && 'Calls failing',
  },
  { level: 'warn', words: ({ state, admitting }) => state === 'closed' && admitting < 1 && 'Ramping up' },
  { level: 'warn', words: ({ forced }) => forced === 'closed' && 'Forced closed' },
  { level: 'warn', words: ({ keys }) => keys.forcedClosed > 0 && `${count(keys.forcedClosed, 'key')} forced closed` },
  { level: 'warn', words: ({ rates }) => areCurrent(rates) && rates.retriesOverBudget > 0 && 'Retry budget spent' },
  { level: 'warn', words: ({ fleet }) => fleet?.connected === false && 'Fleet out of touch' },
  {
    level: 'warn',
    words: ({ outbox }) => outbox?.up && outbox.pending > 0 && `${count(outbox.pending, 'write')} queued`,
  },
];

/** What is amiss with a dependency, worst first. */
export function concernsOf(status: DependencyStatus): { level: Concern['level']; words: string; rank: number }[] {
  return CONCERNS.flatMap(({ level, words }, rank) => {
    const said = words(status);
    return said ? [{ level, words: said, rank }] : [];
  });
}

/** Sorts dependencies by their worst concern. Ties keep the order given. */
export function worstFirst(statuses: readonly DependencyStatus[]): DependencyStatus[] {
  return statuses
    .map((status) => ({ status, rank: concernsOf(status)[0]?.rank ?? CONCERNS.length }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ status }) => status);
}
