import { expect, test } from 'vitest';
import { guarded } from '../../test/support/calls.ts';
import { shareState } from './redis.ts';

const url = 'redis://:secret@127.0.0.1:1';

function refusal(...args) {
  try {
    shareState(...args);
  } catch (error) {
    expect([error.code, error.message.includes('secret')]).toEqual(['INVALID_CONFIG', false]);
    return error.message;
  }
  throw new Error('It was accepted');
}

test.each([
  [url, 'give options after the dependencies'],
  [{ url }, 'name is missing'],
  [{ url, name: url }, 'name is a URL'],
  [{ url, name: 'a}b' }, "name is 'a}b'"],
  [{ name: 'shop' }, 'url is missing'],
  [{ name: 'shop', url: 'http://:secret@127.0.0.1' }, 'url is not a Redis URL'],
  [{ name: 'shop', url: 'redis://:secret%@127.0.0.1' }, 'percent-encoded'],
  [{ name: 'shop', url: `${url}/shop` }, 'the database is no whole number'],
  [{ name: 'shop', url: `${url}?db=x` }, 'the database is no whole number'],
  [{ name: 'shop', url, redis: { db: Number.NaN } }, 'the database is no whole number'],
  [{ name: 'shop', redis: url }, 'redis is not a plain object'],
  [{ name: 'shop', url, password: 'secret' }, 'password is not an option'],
  [{ name: 'shop', url, quorum: 1.5 }, 'quorum is 1.5; give a whole number'],
  [{ name: 'shop', url, quorum: 0 }, 'quorum is 0'],
  [{ name: 'shop', url, interval: '1m' }, 'interval is 60000 ms; give from 10 ms to 10 s'],
])('bad options are refused, without showing a password: %#', (options, message) => {
  const { dep } = guarded();
  expect(refusal([dep], options)).toContain(message);
  expect(dep.stats().fleet).toBeUndefined();
});

test('only a list of distinct, running dependencies that are in no fleet can join', async () => {
  const [{ dep }, closed, linked] = [guarded(), guarded(), guarded()];
  await closed.dep.close();
  linked.dep.guard.attach({ stats: () => ({ fleet: {} }) });
  const options = { url, name: 'shop' };
  expect(refusal(dep, options)).toContain('give a list of dependencies');
  expect(refusal([dep, url], options)).toContain('item 1 of the list is no dependency');
  expect(refusal([dep, guarded().dep], options)).toContain("'inventory' is in the list twice");
  expect(refusal([closed.dep], options)).toContain('is closed');
  expect(refusal([linked.dep], options)).toContain('already in a fleet');
  expect(dep.stats().fleet).toBeUndefined();
});
