import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { expect, onTestFinished, test } from 'vitest';
import { fail, guarded, rejection } from '../../../test/support/calls.ts';

test.each([0, '', false, null, [], { known: false }])('a default may be the value %j', async (fallback) => {
  const { dep } = guarded();
  expect(await dep.call(fail, { fallback })).toBe(fallback);
  expect(await dep.operation('a', fail, { fallback }).sourced()).toMatchObject({ source: 'default', value: fallback });
});

test("an operation's default value is copied for each caller", async () => {
  const related = guarded().dep.operation('related', fail, { fallback: [] });
  (await related()).push('mine');
  expect(await related()).toEqual([]);
});

test("a standing value that can't be copied is refused when the operation is made", () => {
  const make = () => guarded().dep.operation('a', fail, { fallback: new Response('once') });
  expect(make).toThrow(/inventory: fallback can't be copied.*Response; give a function/);
});

test.each([
  [
    'throws',
    (error) => () => {
      throw error;
    },
  ],
  ['rejects', (error) => () => Promise.reject(error)],
])('a fallback that %s gives its own error, with the original as the cause', async (_, failing) => {
  const { dep } = guarded();
  const kinds = [];
  dep.on('fallback', ({ kind }) => kinds.push(kind));
  const own = new Error('no cache');
  expect(await rejection(dep.call(fail, { fallback: failing(own) }))).toBe(own);
  expect([own.cause.message, kinds]).toEqual(['down', ['failed']]);
});

test('an error that has a cause keeps it, and the original comes after it', async () => {
  const fallback = () => Promise.reject(new Error('no cache', { cause: new Error('no socket') }));
  expect(await rejection(guarded().dep.call(fail, { fallback }))).toMatchObject({
    cause: { message: 'no socket', cause: { message: 'down' } },
  });
});

test('the original cause is not sent along when the error is written as JSON', async () => {
  const own = Object.assign(new Error('busy'), { code: 503, cause: undefined });
  await rejection(
    guarded().dep.call(() => Promise.reject({ token: 'secret' }), { fallback: () => Promise.reject(own) }),
  );
  expect([own.cause, JSON.stringify(own)]).toEqual([{ token: 'secret' }, '{"code":503}']);
});

test('the chain of causes never loops, and an error that callers share names none of their failures', async () => {
  const { dep } = guarded({ breaker: { minCalls: 100 } });
  const failure = (message) => () => Promise.reject(new Error(message, { cause: new Error('inner') }));
  for (const pick of [(cause) => cause, (cause) => cause.cause, (cause) => new Error('own', { cause })]) {
    let error = await rejection(dep.call(failure('a'), { fallback: (cause) => Promise.reject(pick(cause)) }));
    for (let links = 0; links < 3; links++) error = error?.cause;
    expect(error).toBeUndefined();
  }
  const shared = new Error('unavailable');
  for (const message of ['first', 'second'])
    await rejection(dep.call(failure(message), { fallback: () => Promise.reject(shared) }));
  expect(shared.cause).toBeUndefined();
});

test.each(['text', Object.freeze(new Error('frozen'))])('a fallback may throw %s', async (thrown) => {
  expect(await rejection(guarded().dep.call(fail, { fallback: () => Promise.reject(thrown) }))).toBe(thrown);
});

test('events reach diagnostics_channel with no listener on the dependency', async () => {
  const heard = [];
  const hear = (event, name) => heard.push([name, event.outcome ?? event.to ?? event.kind]);
  for (const name of ['switchgear:call', 'switchgear:transition', 'switchgear:fallback']) {
    subscribe(name, hear);
    onTestFinished(() => unsubscribe(name, hear));
  }
  await guarded({ breaker: { minCalls: 1 } }).dep.call(fail, { fallback: 1 });
  expect(heard).toEqual([
    ['switchgear:transition', 'open'],
    ['switchgear:call', 'failure'],
    ['switchgear:fallback', 'default'],
  ]);
});
