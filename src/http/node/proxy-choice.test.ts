import { beforeEach, expect, test, vi } from 'vitest';
import { checkProxyVariables, proxyFor } from './proxy-choice.ts';

const PROXY = 'http://127.0.0.1:3128/';

function setEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
}

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (/proxy|NODE_OPTIONS/i.test(name)) vi.stubEnv(name, undefined);
  return () => vi.unstubAllEnvs();
});

const chosen = (origin) => proxyFor(new URL(origin), { proxy: 'env' })?.href;

test.each([
  [{ HTTP_PROXY: PROXY }, 'https://a', PROXY],
  [{ HTTPS_PROXY: PROXY }, 'http://a', undefined],
  [{ HTTPS_PROXY: PROXY, http_proxy: 'http://other' }, 'https://a', PROXY],
  [{ https_proxy: PROXY, HTTPS_PROXY: 'http://other' }, 'https://a', PROXY],
  [{ HTTP_PROXY: '127.0.0.1:3128' }, 'http://a', PROXY],
  [{ HTTP_PROXY: '' }, 'http://a', undefined],
])('with %o, the proxy for %s is %s', (variables, origin, proxy) => {
  setEnv(variables);
  expect(chosen(origin)).toBe(proxy);
});

test.each([
  ['*', 'http://a.test', true],
  ['A.test', 'http://a.test', true],
  ['a.test', 'http://b.a.test', true],
  ['.a.test', 'http://b.a.test', true],
  ['*.a.test', 'http://b.a.test', true],
  ['a.test', 'http://ba.test', false],
  ['b.test , a.test:443', 'https://a.test', true],
  ['a.test:443', 'http://a.test', false],
  ['::1', 'http://[::1]:80', true],
  ['[::1]:81', 'http://[::1]:81', true],
  ['10.0.0.1-10.0.0.9', 'http://10.0.0.5', true],
  ['10.0.0.1-10.0.0.9', 'http://10.0.0.10', false],
  ['10.0.0.0/8', 'http://10.2.3.4', true],
  ['10.0.0.0/99,', 'http://10.2.3.4', false],
])('NO_PROXY=%s exempts %s: %s', (NO_PROXY, origin, exempt) => {
  setEnv({ HTTP_PROXY: PROXY, NO_PROXY });
  expect(chosen(origin)).toBe(exempt ? undefined : PROXY);
});

test('--no-use-env-proxy wins over NODE_USE_ENV_PROXY', () => {
  setEnv({ HTTP_PROXY: PROXY, NODE_USE_ENV_PROXY: '1', NODE_OPTIONS: '--no-use-env-proxy' });
  expect(proxyFor(new URL('http://a'), {})).toBeUndefined();
});

test("a proxy that can't be used is an error at start-up, unless the origin is exempt", () => {
  setEnv({ HTTPS_PROXY: 'socks5://me:secret@p', NO_PROXY: 'b' });
  const check = (origin) => () => checkProxyVariables('catalog', { origin, proxy: 'env' });
  expect(check('https://a')).toThrow(/^catalog: the variable HTTPS_PROXY names no HTTP or HTTPS proxy; (?!.*secret)/);
  expect(check(undefined)).toThrow('HTTPS_PROXY');
  expect(check('https://b')).not.toThrow();
});
