import { expect, test } from 'vitest';
import { scratchFile, scratchFolder } from '../../test/support/scratch.ts';
import { httpDependency } from '../http/index.ts';
import { dependency } from '../index.ts';
import { loadConfig } from './index.ts';

const YAML = `dependencies:
  catalog: &http
    origin: https://catalog.internal
    timeout: { read: 400ms, total: 1.5s }
  inventory:
    timeout:
      total: 800
    breaker:
      failureRate: 0.4
`;
const load = (content) => loadConfig(scratchFile('switchgear.yaml', content));

test('both kinds of dependency take their options from the file', () => {
  const config = load(YAML);
  expect(dependency('inventory', config.options('inventory')).settings.breaker.failureRate).toBe(0.4);
  const catalog = httpDependency('catalog', config.httpOptions('catalog'));
  expect([catalog.origin, catalog.settings.timeout]).toEqual([
    'https://catalog.internal',
    { connect: 1000, read: 400, total: 1500 },
  ]);
  expect(config.httpOptions('catalog', { origin: 'http://127.0.0.1:1' }).origin).toBe('http://127.0.0.1:1');
});

test.each([
  ['a byte-order mark and CRLF', `\ufeff${YAML.replaceAll('\n', '\r\n')}`],
  ['CR alone', YAML.replaceAll('\n', '\r')],
  ['UTF-16', Buffer.from(`\ufeff${YAML}`, 'utf16le')],
  ['document marks', `---\n${YAML}...\n`],
])('a file with %s reads the same', (_, content) => {
  expect(load(content).dependencies).toEqual(load(YAML).dependencies);
});

test('dependencies can share options through an anchor', () => {
  const { dependencies } = load(`${YAML}  search:\n    <<: *http\n    origin: https://search.internal\n`);
  expect(dependencies.search).toEqual({ ...dependencies.catalog, origin: 'https://search.internal' });
});

test.each([
  [YAML.replace('0.4', '40'), /switchgear.yaml:9: inventory: breaker.failureRate is 40; it is a share, so use 0.4/],
  [
    YAML.replace('failureRate', 'failure_rate'),
    /:9: inventory: breaker.failure_rate is not an option; write it as failureRate/,
  ],
  [YAML.replace('total: 800', 'read: 800'), /:6: inventory: timeout.total is missing/],
  [`${YAML}  inventory: {}\n`, /:10: this is not valid YAML: Map keys must be unique/],
  [YAML.replace('    breaker', '\tbreaker'), /:8: this is not valid YAML: Tabs/],
  [YAML.slice(0, 95), /:4: this is not valid YAML/],
  [`${YAML}---\n${YAML}`, /:10: .*a second document/],
  ['# nothing\n', /:1: the file is empty/],
  ['dependencies:\n', /:1: no dependency is named/],
  ['resilience4j:\n  a: 1\n', /:1: 'resilience4j' is not an option/],
  ['- a\n', /no Switchgear configuration/],
])('a faulty file is refused with its line: case %#', (content, message) => {
  expect(() => load(content)).toThrow(message);
});

test('a missing file, dependency or origin is named', () => {
  expect(() => loadConfig(`${scratchFolder()}/none.yaml`)).toThrow(/none.yaml: can't be read: there is no such file/);
  expect(() => load(YAML).options('constructor')).toThrow("has no dependency 'constructor'; it has catalog, inventory");
  expect(() => load(YAML).httpOptions('inventory')).toThrow(/:\d: inventory: (origin|timeout.read) is missing/);
});

test("options from code are laid over the file's one by one", () => {
  const config = load('dependencies: { a: { timeout: { read: 1s, total: 2s }, breaker: { minCalls: 20 } } }');
  const extra = { origin: 'http://127.0.0.1:1', timeout: { total: '3s' }, breaker: { rampUp: '5s' } };
  expect(httpDependency('a', config.httpOptions('a', extra)).settings).toMatchObject({
    timeout: { read: 1000, total: 3000 },
    breaker: { minCalls: 20, rampUp: 5000 },
  });
});
