import { AsyncLocalStorage } from 'node:async_hooks';
import fc from 'fast-check';
import Keyv from 'keyv';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { fail, guarded, never, rejection, watch } from '../../test/support/calls.ts';
import { graphqlErrors } from '../clients/graphql.ts';
import { httpDependency } from '../http/index.ts';
import { stale } from '../index.ts';

/** A read whose work can be swapped. */
function read(options = {}, shared = guarded({ breaker: { minCalls: 1000 } }), name = 'price') {
  const upstream = { work: (...args) => ({ args }) };
  const fallback = stale({ maxAge: '10m', scope: 'shared', ...options });
  const price = shared.dep.operation(name, (_, ...args) => upstream.work(...args), { fallback });
  const answer = (work) => Object.assign(upstream, { work });
  return { ...shared, price, answer };
}

function warnings() {
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([warning, { detail }]) => `${warning} ${detail}`);
}

const withStatus = (status) => () => Promise.reject(Object.assign(new Error('no'), { status }));

describe.each([
  ['in memory', () => ({})],
  ['in Keyv', () => ({ store: new Keyv() })],
])('a stale cache %s', (_, options) => {
  test('serves the last good value with its age and the cause, up to maxAge', async () => {
    const { price, answer, clock } = read(options());
    expect(await price.sourced('a')).toEqual({ source: 'live', value: { args: ['a'] } });
    answer(fail);
    await clock.advance('10m');
    expect(await price.sourced('a')).toEqual({
      source: 'stale',
      value: { args: ['a'] },
      ageMs: 600_000,
      cause: new Error('down'),
    });
    await clock.advance(1);
    await expect(price('a')).rejects.toThrow('down');
  });

  test('answers for a timeout and for an open breaker', async () => {
    const { price, answer, clock, trip } = read(options(), guarded());
    await price('a');
    answer(never);
    const late = price.sourced('a');
    await clock.advance('1s');
    await trip();
    const answers = [await late, await price.sourced('a')];
    expect(answers.map(({ source, cause }) => [source, cause.code])).toEqual([
      ['stale', 'TIMEOUT'],
      ['stale', 'CIRCUIT_OPEN'],
    ]);
  });

  test.each([
    [404, 'default'],
    [410, 'default'],
    [401, 'default'],
    [403, 'default'],
    [451, 'default'],
    [400, 'stale'],
  ])('after a %i, which its caller gets, the next failure is answered by %s', async (status, source) => {
    for (const work of [withStatus(status), () => new Response(null, { status })]) {
      const { price, answer, clock } = read({ ...options(), else: null });
      await price('a');
      answer(work);
      expect(await price('a').catch((error) => error)).toMatchObject({ status });
      await clock.advance(1);
      answer(fail);
      expect(await price.sourced('a')).toMatchObject({ source, value: source === 'stale' ? { args: ['a'] } : null });
    }
  });

  const thrown = (fields) => () => Promise.reject(Object.assign(new Error('no'), fields));
  const fromGraphql = (data, code) => () => ({ data, errors: [{ path: ['a'], extensions: { code } }] });

  test.each([
    ['NOT_FOUND', thrown({ code: 5, details: '', metadata: new Map() }), 'default'],
    [
      "AWS's denial with a 400",
      thrown({ name: 'AccessDeniedException', $metadata: { httpStatusCode: 400 } }),
      'default',
    ],
    ["AWS's throttling with a 403", thrown({ name: 'RequestThrottled', $metadata: { httpStatusCode: 403 } }), 'stale'],
    ['a denied table', thrown({ severity: 'ERROR', code: '42501' }), 'default'],
    ['a deadlock', thrown({ severity: 'ERROR', code: '40P01' }), 'stale'],
    ["GraphQL's FORBIDDEN", fromGraphql({ a: null, b: 1 }, 'FORBIDDEN'), 'default'],
    ["GraphQL's partial data", fromGraphql({ a: null, b: 1 }, 'INTERNAL_SERVER_ERROR'), 'stale'],
  ])('after %s, the value is dropped only if it is gone or denied', async (_, work, source) => {
    const shared = guarded({ breaker: { minCalls: 1000 }, classify: graphqlErrors });
    const { price, answer, clock } = read({ ...options(), else: null }, shared);
    await price('a');
    answer(work);
    await price('a').catch(() => {});
    await clock.advance(1);
    answer(fail);
    expect(await price.sourced('a')).toMatchObject({ source, value: source === 'stale' ? { args: ['a'] } : null });
  });

  test("no caller sees another's changes to a value", async () => {
    const { price, answer, clock } = read(options());
    (await price('a')).args.push('live');
    await clock.advance(1);
    answer(fail);
    (await price('a')).args.push('stale');
    expect(await price('a')).toEqual({ args: ['a'] });
  });

  test('operations never share an entry', async () => {
    const shared = options();
    const first = read(shared);
    await first.price('a');
    await first.clock.advance(1);
    const other = read(shared, first, 'stock');
    other.answer(fail);
    await expect(other.price('a')).rejects.toThrow('down');
  });
});

test('with nothing to serve it goes on to its default, and says which answered', async () => {
  const { price, answer, dep } = read({ else: (cause, sku) => `${cause.message} ${sku}` });
  const kinds = [];
  dep.on('fallback', ({ kind }) => kinds.push(kind));
  await price('a');
  answer(fail);
  expect([await price('a'), await price.sourced('b')]).toMatchObject([
    { args: ['a'] },
    { source: 'default', value: 'down b' },
  ]);
  expect([kinds, dep.stats().fallbacks]).toEqual([['stale', 'default'], 2]);
});

test('a default that fails after it keeps the original cause', async () => {
  const { price, answer } = read({ else: () => JSON.parse('{') });
  answer(fail);
  expect(await rejection(price('a'))).toMatchObject({ name: 'SyntaxError', cause: { message: 'down' } });
});

test('a caller who cancels gets no stale value', async () => {
  const { price, answer } = read();
  await price('a');
  answer(never);
  const controller = new AbortController();
  const call = price.with({ signal: controller.signal })('a');
  controller.abort('left');
  expect(await rejection(call)).toBe('left');
});

test('nor does one who cancels while the store is being asked', async () => {
  warnings();
  const { price, answer, clock } = read({ store: { get: never, set: never, delete: never }, else: null });
  answer(fail);
  const controller = new AbortController();
  const call = watch(price.with({ signal: controller.signal })('a'));
  await clock.advance(10);
  controller.abort('left');
  await clock.advance(250);
  expect(call.error).toBe('left');
});

test('a 404 that is thrown drops the entry, whatever classify calls it', async () => {
  const classify = ({ status }) => (status === 404 ? 'success' : undefined);
  const { price, answer } = read({ else: null }, guarded({ classify }));
  await price('a');
  answer(withStatus(404));
  await rejection(price('a'));
  answer(fail);
  expect(await price('a')).toBe(null);
});

test('a name stands for one operation, and two origins of one name share nothing', async () => {
  const store = new Map();
  const [eu, us] = ['http://eu.test', 'http://us.test'].map((origin) => ({
    dep: httpDependency('api', { origin, timeout: { read: 99, total: 999 } }),
  }));
  await read({ store }, eu).price('a');
  expect(() => read({ store }, eu)).toThrow('has a stale cache already');
  const { price, answer } = read({ store }, us);
  answer(fail);
  await expect(price('a')).rejects.toThrow('down');
});

test('falsy values are values', async () => {
  for (const value of [undefined, null, 0, '', false]) {
    const { price, answer } = read();
    answer(() => value);
    await price();
    answer(fail);
    expect(await price.sourced()).toMatchObject({ source: 'stale', value });
  }
});

test('two different argument lists never share an entry', async () => {
  const alike = [
    1,
    '1',
    1n,
    [1],
    '[1]',
    { 0: 1 },
    0,
    -0,
    null,
    undefined,
    Number.NaN,
    'null',
    'a,b',
    'a',
    'b',
    {},
    [],
    new Map(),
    new Map([[1, 1]]),
    new Set([1]),
    new Date(0),
    new Date(0).toJSON(),
    { a: undefined },
    '\ud800',
    '\ud801',
    Buffer.from('1'),
  ];
  const picks = fc.array(fc.nat(alike.length - 1), { maxLength: 2 });
  await fc.assert(
    fc.asyncProperty(fc.uniqueArray(picks, { selector: String, minLength: 40 }), async (lists) => {
      const { price, answer } = read();
      for (const list of lists) {
        answer(() => list);
        await price(...list.map((index) => alike[index]));
      }
      answer(fail);
      for (const list of lists) expect(await price(...list.map((index) => alike[index]))).toEqual(list);
    }),
    { seed: 1, numRuns: 30 },
  );
});

test("arguments that can't be told apart ask for a key, before the work runs", async () => {
  class User {
    id = 1;
  }
  const { price, dep } = read();
  await expect(price(new User())).rejects.toThrow(/inventory: price: .*\[0\] is an instance of User.*key:/);
  await expect(read({ key: (user) => user.ID }).price(new User())).rejects.toThrow('it is undefined');
  expect(dep.stats().calls).toBe(0);

  const keyed = read({ key: (user) => user.id });
  keyed.answer(() => 'found');
  await keyed.price(new User());
  keyed.answer(fail);
  expect(await keyed.price(new User())).toBe('found');
});

test.each([
  ['a newer value', () => 'new', 'new'],
  ['a 404', withStatus(404), null],
])('a slow call does not undo %s from a later call', async (_, later, expected) => {
  const { price, answer, clock } = read({ else: null });
  answer(() => clock.sleep(500).then(() => 'old'));
  const slow = price('a');
  answer(later);
  await price('a').catch(() => {});
  await clock.advance(500);
  answer(fail);
  expect([await slow, await price('a')]).toEqual(['old', expected]);
});

test.each([{ maxEntries: 2 }, { maxBytes: 2500 }])('%j drops the value used longest ago', async (limit) => {
  const { price, answer } = read({ ...limit, else: 'gone' });
  answer((sku) => sku.repeat(1000));
  for (const sku of 'abac') await price(sku);
  answer(fail);
  expect((await Promise.all([...'abc'].map((sku) => price(sku)))).map((value) => value[0])).toEqual(['a', 'g', 'c']);
});

test("a value that can't be kept is still returned, displaces the older one, and is reported once", async () => {
  const heard = warnings();
  const { price, answer } = read();
  await price('a');
  answer(() => new Response('once'));
  expect([await (await price('a')).text(), await (await price('a')).text()]).toEqual(['once', 'once']);
  answer(fail);
  await expect(price('a')).rejects.toThrow('down');
  expect(heard()).toEqual([expect.stringMatching(/keeping a value of price.*instance of Response/)]);
});

test.each([
  ['throws', () => JSON.parse('{')],
  ['rejects', fail],
  ['hangs', never],
  ['holds rubbish', () => '1 rubbish'],
])('a store that %s harms no live call, and leaves the original cause', async (_, behave) => {
  warnings();
  const { price, answer, clock } = read({ store: { get: behave, set: behave, delete: behave } });
  expect(await price('a')).toEqual({ args: ['a'] });
  answer(withStatus(503));
  const failed = watch(price('a'));
  await clock.advance(250);
  expect(failed.error.status).toBe(503);
});

test('a store that hangs is not asked without end, and never sees the arguments', async () => {
  const set = vi.fn(never);
  const { price, answer } = read({ store: { get: never, set, delete: never } });
  answer(() => 1);
  for (let call = 0; call < 1500; call++) await price('secret', call);
  answer(fail);
  await expect(price('secret', 1)).rejects.toThrow('down');
  expect([set.mock.calls.length, JSON.stringify(set.mock.calls).includes('secret')]).toEqual([1000, false]);
});

test('an entry of format 1 still reads', async () => {
  const shared = guarded();
  const entries = new Map([
    [
      'switchgear:stale:1:cmJ6ohc66r1tOP1kmxshWyOpHh8b_HnCp07YArYPsRI',
      `${shared.clock.originMs} {"json":{"cents":250}}`,
    ],
  ]);
  const { price, answer } = read({ store: entries }, shared);
  answer(fail);
  expect(await price('a')).toEqual({ cents: 250 });
});

test.each([
  [() => stale({}), 'stale(): maxAge is missing'],
  [() => stale({ maxAge: '1m' }), /scope is missing and has no safe default.*scope: 'shared'.*scope: \(\) =>/],
  [() => stale({ maxAge: '1m', scope: 'alice' }), "scope is 'alice'"],
  [() => guarded().dep.operation('remove', fail).invalidate(), 'remove has no stale cache'],
  [() => stale({ maxAge: '1m', scope: 'shared', max_age: 1 }), 'write it as maxAge'],
  [
    () => stale({ maxAge: '1m', scope: 'shared', store: 'redis://:secret@cache' }),
    /^stale\(\): store must have get, set and delete[^:]*$/,
  ],
  [() => guarded().dep.call(fail, { fallback: stale({ maxAge: '1m', scope: 'shared' }) }), 'give them to operation()'],
  [() => guarded().dep.operation('a', fail, { fallback: [stale({ maxAge: '1m', scope: 'shared' }), null] }), 'else'],
])('a mistake is named at once: case %#', async (make, message) => {
  await expect(async () => make()).rejects.toThrow(message);
});

describe.each([
  ['in memory', () => ({})],
  ['in Keyv', () => ({ store: new Keyv() })],
])('a scoped cache %s', (_, options) => {
  const users = new AsyncLocalStorage();
  function scoped(scope = () => users.getStore()) {
    const all = read({ ...options(), scope, else: 'miss' });
    all.answer(() => `for ${JSON.stringify(users.getStore())}`);
    return { ...all, as: (user) => users.run(user, () => all.price('a')) };
  }

  test("serves each caller its own value, and nobody another's", async () => {
    const { as, answer } = scoped();
    const known = ['alice', 'bob', 7, '7', 0, ['eu', 'alice'], { id: 1, admin: false }];
    for (const user of known) await as(user);
    answer(fail);
    for (const user of known) expect(await as(user)).toBe(`for ${JSON.stringify(user)}`);
    expect(await as('carol')).toBe('miss');
  });

  test.each([
    [undefined],
    [null],
    [''],
    [false],
    [{}],
    [['eu', undefined]],
    [['eu', null]],
    [{ user: { id: undefined } }],
  ])('neither keeps nor serves for the scope %j', async (nobody) => {
    const { as, answer } = scoped();
    await Promise.all([as('alice'), as(nobody)]);
    answer(fail);
    expect(await as(nobody)).toBe('miss');
  });

  test('makes the call uncached if the scope throws, and refuses a scope that is a promise', async () => {
    const heard = warnings();
    const { as, answer } = scoped(() => users.getStore().id);
    expect(await as(undefined)).toBe('for undefined');
    answer(fail);
    expect([await as(undefined), heard().length]).toEqual(['miss', 1]);
    await expect(scoped(async () => 'alice').as('alice')).rejects.toThrow(/scope can't tell callers apart.*Promise/);
  });

  test("invalidate drops the caller's value, or outside any scope everyone's, and a new value is kept", async () => {
    const { as, answer, price, clock } = scoped();
    await Promise.all([as('alice'), as('bob')]);
    answer(fail);
    await users.run('alice', () => price.invalidate('a'));
    await price.invalidate('other');
    expect([await as('alice'), await as('bob')]).toEqual(['miss', 'for "bob"']);
    await price.invalidate('a');
    expect(await as('bob')).toBe('miss');

    await clock.advance(1);
    answer(() => 'new');
    await Promise.all([as('alice'), as('bob')]);
    answer(fail);
    expect([await as('alice'), await as('bob')]).toEqual(['new', 'new']);
  });

  test.each(['alice', undefined])('a read in flight does not put back what %s has invalidated', async (user) => {
    const { as, answer, price, clock } = scoped();
    answer(() => clock.sleep(500).then(() => 'old'));
    const slow = as('alice');
    await users.run(user, () => price.invalidate('a'));
    await clock.advance(500);
    answer(fail);
    expect([await slow, await as('alice')]).toEqual(['old', 'miss']);
  });
});

test('an error that classify blames on the caller drops the entry', async () => {
  const classify = ({ error }) => (error?.code === 'PERMISSION_DENIED' ? 'ignored' : undefined);
  const { price, answer } = read({ else: 'miss' }, guarded({ classify }));
  await price('a');
  answer(() => Promise.reject(Object.assign(new Error('no'), { code: 'PERMISSION_DENIED' })));
  await rejection(price('a'));
  answer(fail);
  expect(await price('a')).toBe('miss');
});

test.each([
  ['rejects', (store) => store],
  ['swallows, as Keyv does,', (store) => new Keyv({ store }).on('error', () => {})],
])('a drop whose failure the store %s holds in this process, and is sent again for the others', async (_, wrap) => {
  warnings();
  const entries = new Map();
  let isDown = false;
  const unlessDown =
    (name) =>
    async (...args) =>
      isDown ? fail() : entries[name](...args);
  const store = wrap(Object.fromEntries(['get', 'set', 'delete', 'clear'].map((name) => [name, unlessDown(name)])));
  const { price, answer, clock } = read({ store, else: 'miss' });
  await price('a');
  await clock.advance(1);
  isDown = true;
  await price.invalidate('a');
  isDown = false;
  answer(fail);
  expect([await price('a'), entries.size]).toEqual(['miss', 1]);
  await clock.advance('1s');
  expect(entries.size).toBe(0);
});

test("a value whose tags can't be stored is not kept", async () => {
  warnings();
  const entries = new Map();
  const set = (key, text) => (key.includes('tags') ? fail() : entries.set(key, text));
  const store = { get: (key) => entries.get(key), set, delete: (key) => entries.delete(key) };
  const { price, clock } = read({ store, scope: () => 'alice' });
  await price('a');
  await clock.advance(1);
  expect(entries.size).toBe(0);
});
