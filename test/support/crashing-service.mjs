// A service for the crash test to kill. It makes each write that its parent sends, and answers with the source or the error's code.
import { queue } from 'switchgear';
import { httpDependency } from 'switchgear/http';

const [place, origin, idempotent] = process.argv.slice(2);
const options = { timeout: '500ms', rate: 100, backoff: { initial: '20ms', max: '100ms' } };
const outbox = place.startsWith('postgres:')
  ? (await import('switchgear/postgres')).postgresOutbox(place, options)
  : (await import('switchgear/sqlite')).sqliteOutbox(place, options);
const payments = httpDependency('payments', {
  origin,
  timeout: { read: '400ms', total: '400ms' },
  breaker: { window: { calls: 10 }, cooldown: { initial: '100ms', factor: 1 }, probes: 1 },
});
const charge = payments.operation(
  'charge',
  async ({ request }, write) => (await request({ method: 'POST', path: '/', body: JSON.stringify(write) })).body.json(),
  { idempotent: idempotent === 'true', fallback: queue({ outbox, orderingKey: ({ account }) => account }) },
);

process.on('message', async (write) => {
  const answer = await charge.sourced(write).then(
    ({ source }) => source,
    (error) => error.code ?? String(error),
  );
  process.send({ n: write.n, answer });
});
process.send({ ready: true });
