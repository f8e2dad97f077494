// What both measures share: a payment, and an operation whose every call is queued because its breaker is open.
import { dependency, queue } from '../../dist/index.mjs';

export const payment = (n) => ({
  order: `order-${n}`,
  account: `account-${n % 1000}`,
  cents: n,
  note: 'x'.repeat(100),
});

export async function openOutbox(place, options) {
  if (place.startsWith('postgres')) return (await import('../../dist/postgres.mjs')).postgresOutbox(place, options);
  return (await import('../../dist/sqlite.mjs')).sqliteOutbox(place, options);
}

export async function queueing(outbox, options) {
  const payments = dependency('payments', {
    timeout: { total: '1s' },
    breaker: { minCalls: 1, cooldown: { initial: '1h' } },
  });
  await payments.call(() => Promise.reject(new Error('down')), { fallback: null });
  return {
    payments,
    charge: payments.operation('charge', () => {}, { fallback: queue({ outbox, orderingKey: false, ...options }) }),
  };
}

/** Makes the writes from `from` up to `to`, so many at a time. */
export async function write(charge, from, to, inFlight) {
  let next = from;
  const lane = async () => {
    while (next < to) if (!(await charge(payment(next++))).queued) throw new Error('A write was not queued');
  };
  await Promise.all(Array.from({ length: inFlight }, lane));
}
