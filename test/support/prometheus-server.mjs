// A real Prometheus on loopback that holds given history. The tests and benchmarks share it.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const LINES_AT_ONCE = 100_000;

/** Starts a server, with these samples backfilled. The caller must `stop` it. */
export async function startPrometheus({ samples = [], config = {}, flags = [] } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'switchgear-prometheus-'));
  if (samples.length > 0) backfill(folder, samples);
  writeFileSync(join(folder, 'prometheus.yml'), JSON.stringify(config));
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const address = `127.0.0.1:${probe.address().port}`;
  await once(probe.close(), 'close');
  const own = ['--storage.tsdb.path=data', '--storage.tsdb.retention.time=20y', `--web.listen-address=${address}`];
  const child = spawn('prometheus', ['--config.file=prometheus.yml', ...own, ...flags], {
    cwd: folder,
    stdio: 'ignore',
  });
  await once(child, 'spawn');
  const url = `http://${address}`;
  const stop = async () => {
    if (child.exitCode === null && child.kill('SIGKILL')) await once(child, 'exit');
    rmSync(folder, { recursive: true, force: true });
  };
  for (let tries = 0; tries < 1200 && child.exitCode === null; tries++, await sleep(50)) {
    const response = await fetch(`${url}/api/v1/labels`).catch(() => undefined);
    await response?.arrayBuffer();
    if (response?.ok || response?.status === 401) return { url, stop };
  }
  await stop();
  throw new Error('Prometheus did not start');
}

function backfill(folder, samples) {
  const path = join(folder, 'samples.om');
  const texts = new WeakMap();
  const textOf = (labels) => {
    const pairs = () => Object.entries(labels).filter(([, value]) => value !== undefined);
    if (!texts.has(labels))
      texts.set(
        labels,
        pairs()
          .map(([name, value]) => `${name}="${`${value}`.replace(/[\\"]/g, '\\$&')}"`)
          .join(),
      );
    return texts.get(labels);
  };
  for (let from = 0; from < samples.length; from += LINES_AT_ONCE) {
    const some = samples.slice(from, from + LINES_AT_ONCE);
    appendFileSync(
      path,
      some.map(({ name, labels, timeMs, value }) => `${name}{${textOf(labels)}} ${value} ${timeMs / 1000}\n`).join(''),
    );
  }
  appendFileSync(path, '# EOF\n');
  const args = ['tsdb', 'create-blocks-from', 'openmetrics', '--quiet', '--max-block-duration=1000h', path, 'data'];
  execFileSync('promtool', args, { cwd: folder });
}
