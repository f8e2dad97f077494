import { dependency } from 'switchgear';
import { loadConfig } from 'switchgear/config';
import { postgresOutbox } from 'switchgear/postgres';
import { shareState } from 'switchgear/redis';

const timeout = { total: '1s' };

function watch() {
  // workerd's /tmp is in memory, and lasts for one request.
  process.getBuiltinModule('node:fs').writeFileSync('/tmp/a.yaml', 'dependencies: { a: { timeout: { total: 1s } } }');
  return loadConfig('/tmp/a.yaml').watch([dependency('a', { timeout })]);
}

function messageOf(use) {
  try {
    return `no error: ${use()}`;
  } catch (error) {
    return `${error.name}: ${error.message}`;
  }
}

export default {
  async fetch(request) {
    const { host, hostname, port } = new URL(await request.text());
    const uses = [
      () => dependency('a', { timeout, record: '/tmp/calls.jsonl' }),
      watch,
      () => postgresOutbox(`postgres://${host}/shop`),
      () => shareState([dependency('a', { timeout })], { name: 'shop', redis: { host: hostname, port: Number(port) } }),
    ];
    return Response.json(uses.map(messageOf));
  },
};
