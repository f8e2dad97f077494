import { writeFileSync } from 'node:fs';
import { dependency, stale, TimeoutError } from 'switchgear';
import { loadConfig } from 'switchgear/config';
import { httpDependency } from 'switchgear/http';
import { exportToPrometheus } from 'switchgear/prometheus';

async function main(origin) {
  const timeout = '{ read: 500ms, total: 10s }';
  writeFileSync('switchgear.yaml', `dependencies:\n  catalog:\n    origin: ${origin}\n    timeout: ${timeout}\n`);
  const catalog = httpDependency('catalog', loadConfig().httpOptions('catalog'));
  exportToPrometheus([catalog]);
  const error = await catalog.fetch('/silent').catch((error) => error);

  const answers = [() => ({ count: 1 }), () => Promise.reject(new Error('down'))];
  const count = dependency('db', { timeout: { total: '1s' } }).operation('count', () => answers.shift()(), {
    fallback: stale({ maxAge: '1m', scope: 'shared' }),
  });
  await count();
  return {
    fetched: await (await catalog.fetch('/ok')).text(),
    requested: await (await catalog.request({ path: '/ok' })).body.text(),
    error: [error.name, error instanceof TimeoutError, error.phase],
    stale: await count(),
    hasMetrics: (await (await import('prom-client')).register.metrics()).includes('dependency="catalog"'),
  };
}

main(process.argv[2]).then((result) => console.log(JSON.stringify(result)));
