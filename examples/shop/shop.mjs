// A shop with three dependencies: a read that may be stale, a payment that must not be lost, and an extra that may be empty.
import { fileURLToPath } from 'node:url';
import express from 'express';
import { Registry } from 'prom-client';
import { queue, SwitchgearError, stale } from 'switchgear';
import { loadConfig } from 'switchgear/config';
import { httpDependency } from 'switchgear/http';
import { exportToPrometheus } from 'switchgear/prometheus';
import { sqliteOutbox } from 'switchgear/sqlite';
import { statusHandler } from 'switchgear/status';

/** Makes the service. `origins` has a URL for each of catalog, payments and recommendations. */
export function shop(origins, outboxPath) {
  const config = loadConfig(fileURLToPath(new URL('switchgear.yaml', import.meta.url)));
  const dependencies = ['catalog', 'payments', 'recommendations'].map((name) =>
    httpDependency(name, config.httpOptions(name, { origin: origins[name] })),
  );
  const [catalog, payments, recommendations] = dependencies;
  const outbox = sqliteOutbox(outboxPath);
  const registry = new Registry();
  exportToPrometheus(dependencies, { registry });

  const item = catalog.operation('item', ({ fetch }, id) => fetch(`/items/${id}`).then(json), {
    fallback: stale({ maxAge: '10m', scope: 'shared' }), // every visitor sees the same item
  });
  const related = recommendations.operation('related', ({ fetch }, id) => fetch(`/related/${id}`).then(json), {
    fallback: [],
  });
  const charge = payments.operation(
    'charge',
    ({ fetch }, payment) =>
      fetch('/charges', {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify(payment),
      }).then(json),
    {
      idempotent: true, // this payment provider applies each Idempotency-Key once
      fallback: queue({ outbox, orderingKey: ({ account }) => account, idempotencyKey: ({ order }) => order }),
    },
  );

  const app = express().use(express.json());
  app.get('/items/:id', async ({ params }, response) => {
    if (!isId(params.id)) throw Object.assign(new Error('no such item'), { status: 404 });
    // A 4xx runs no fallback, and the page must not fail for its extras.
    const [found, others] = await Promise.all([item.sourced(params.id), related(params.id).catch(() => [])]);
    response.json({ item: found.value, source: found.source, related: others });
  });
  app.post('/payments', async ({ body: { order, account, cents } = {} }, response) => {
    if (![order, account].every(isId) || !Number.isInteger(cents) || cents < 1) {
      response.status(400).json({ error: 'give order and account as ids, and cents as a whole number above 0' });
      return;
    }
    const { source, value } = await charge.sourced({ order, account, cents });
    response.status(source === 'queued' ? 202 : 201).json(value);
  });
  app.get('/metrics', async (_, response) => response.type(registry.contentType).send(await registry.metrics()));
  // In a real service, this and /metrics belong behind a sign-in or on an internal port.
  app.use('/status', statusHandler(dependencies));
  app.use((error, _request, response, _next) => {
    const isOurs = error instanceof SwitchgearError;
    if (error.retryAfterMs > 0) response.set('retry-after', String(Math.ceil(error.retryAfterMs / 1000)));
    response
      .status(!isOurs && [400, 402, 404, 422].includes(error.status) ? error.status : 503)
      .json({ error: isOurs ? error.code : 'failed' });
  });

  const close = async () => {
    await Promise.all(dependencies.map((dependency) => dependency.close()));
    await outbox.close();
  };
  return { app, close };
}

const isId = (value) => typeof value === 'string' && /^[\w-]{1,64}$/.test(value);

function json(response) {
  if (response.ok) return response.json();
  throw Object.assign(new Error(`HTTP ${response.status}`), { status: response.status });
}
