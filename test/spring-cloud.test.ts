import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { readInstances } from '../src/targets/resilience4j/config/instances.ts';
import { CASES } from './java/cloud/cases.ts';
import { report } from './lint-projects.ts';
import { classpath, QUICK_JVM } from './support/java.ts';

/** How long the upstream of Cloud.java takes over a slow answer. */
const SLOW_MS = 2500;
const WEB_TYPE = { webflux: 'reactive', webmvc: 'servlet', feign: 'none' };

const root = mkdtempSync(join(tmpdir(), 'switchgear-test-'));
const cases = Object.entries(CASES).map(([name, each], index) => ({
  ...each,
  name,
  index,
  path: join(root, String(index), 'application.yml'),
}));
let spring;

beforeAll(() => {
  const inputs = cases.map(({ kind, routes, yaml, path }) => {
    mkdirSync(join(path, '..'));
    writeFileSync(path, yaml);
    const flags = [
      `spring.config.location=file:${path}`,
      `spring.main.web-application-type=${WEB_TYPE[kind]}`,
      // Both gateways are on the classpath, and each application wants at most one.
      `spring.cloud.gateway.server.webflux.enabled=${kind === 'webflux'}`,
      `spring.cloud.gateway.server.webmvc.enabled=${kind === 'webmvc'}`,
      `spring.cloud.gateway.mvc.enabled=${kind === 'webmvc'}`,
      'spring.cloud.compatibility-verifier.enabled=false',
      'server.address=127.0.0.1',
      'server.port=0',
      'logging.level.root=warn',
    ];
    return { routes, flags: flags.map((flag) => `--${flag}`) };
  });
  writeFileSync(join(root, 'cases.json'), JSON.stringify(inputs));
  const jars = classpath('test/java/cloud/pom.xml');
  const quick = QUICK_JVM.map((flag) => `-J${flag}`);
  execFileSync('javac', [...quick, '-proc:none', '-cp', jars, '-d', root, 'test/java/cloud/Cloud.java']);
  const flags = [...QUICK_JVM, `-Djava.io.tmpdir=${root}`, '-cp', [root, jars].join(delimiter)];
  execFileSync('java', [...flags, 'cloud.Cloud', 'cases.json', 'results.json'], {
    cwd: root,
    maxBuffer: 1e8,
    timeout: 240_000,
  });
  spring = JSON.parse(readFileSync(join(root, 'results.json'), 'utf8'));
});
afterAll(() => rmSync(root, { recursive: true, force: true }));

describe.each(cases)('$name', ({ path, index, routes, yaml }) => {
  test('a replay counts a 404, a 503 and a slow answer as the real breakers do', () => {
    const ours = [...readInstances(path)].map(([name, { judgements, timeoutMs = Infinity }]) => [
      name,
      {
        404: judgements.clientError,
        503: judgements.serverError,
        slow: timeoutMs < SLOW_MS ? judgements.timeout : 'success',
      },
    ]);
    expect(Object.fromEntries(ours)).toEqual(spring[index].breakers);
  });

  test('lint finds the real breakers, and the faults that they show', async () => {
    const { instances, findings } = await report(path);
    const { breakers, whileOpen } = spring[index];
    const names = Object.keys(breakers);
    const flagged = (rule) =>
      names.filter((name) => findings.some((each) => each.rule === rule && each.instance === name));
    expect(instances.map(({ name }) => name).sort()).toEqual(names);
    expect(flagged('failures-not-counted')).toEqual(names.filter((name) => breakers[name][503] !== 'failure'));
    expect(flagged('client-errors-counted')).toEqual(names.filter((name) => breakers[name][404] === 'failure'));
    // `hasty` is cut by a timeout that its route sets.
    const isCutUnasked = (name) => breakers[name].slow === 'failure' && name !== 'hasty';
    expect(flagged('hidden-timeout')).toEqual(names.filter(isCutUnasked));

    const lineOf = (route) => yaml.split('\n').findIndex((line) => line.startsWith(`  - { id: ${route},`)) + 1;
    const isFlagged = (route) =>
      findings.some(({ rule, line }) => /no-fallback|invalid-config/.test(rule) && line === lineOf(route));
    expect(routes.filter(isFlagged)).toEqual(routes.filter((route) => whileOpen[route] !== 'fallback'));
  });
});
