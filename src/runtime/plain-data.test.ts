import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decode, encode, NotPlainData } from './plain-data.ts';

test('whatever is accepted comes back the same through UTF-8, with no NUL for PostgreSQL to refuse', () => {
  const all = {
    withBigInt: true,
    withDate: true,
    withMap: true,
    withSet: true,
    withNullPrototype: true,
    withSparseArray: true,
  };
  const units = fc.integer({ min: 0, max: 0xffff }).map(String.fromCharCode);
  const stringUnit = fc.oneof(units, fc.constantFrom('\0', '\ud800', '"', '\\', 'a'));
  fc.assert(
    fc.property(fc.anything({ ...all, withTypedArray: true, stringUnit }), (value) => {
      const text = Buffer.from(encode(value)).toString();
      expect([decode(text), text.includes('\0')]).toStrictEqual([value, false]);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('bytes keep their class, and bring none of the memory around them', () => {
  const memory = Buffer.from('secret:12:secret');
  const views = [memory.subarray(7, 9), new Uint8Array(memory.buffer, memory.byteOffset + 7, 2), Buffer.alloc(0)];
  expect(decode(encode(views))).toStrictEqual([Buffer.from('12'), new Uint8Array([49, 50]), Buffer.alloc(0)]);
  expect(encode(views).length).toBeLessThan(100);
});

test('data from another realm, as under Jest, is plain', () => {
  expect(decode(encode(runInNewContext('({ list: [1], at: new Date(1) })')))).toEqual({ list: [1], at: new Date(1) });
});

class Money {
  #cents = 1;
  valueOf() {
    return this.#cents;
  }
}
class Rows extends Array {}

test.each([
  [{ order: { total: new Money() } }, '.order.total is an instance of Money'],
  [[() => {}], '[0] is a function'],
  [Symbol('a'), 'it is a symbol'],
  [{ [Symbol('a')]: 1 }, 'a symbol key'],
  [new Response('secret'), 'an instance of Response'],
  [[Promise.resolve()], 'an instance of Promise'],
  [[new Error('secret')], 'an instance of Error'],
  [new Rows(), 'an instance of Rows'],
  [Object.assign([1], { count: 1 }), 'with properties of its own'],
  [Object.assign(new Date(), { zone: 'CET' }), 'with properties of its own'],
])('what would come back changed is refused: case %#', (value, message) => {
  expect(() => encode(value)).toThrow(NotPlainData);
  expect(() => encode(value)).toThrow(message);
});

test('nesting too deep for the stack is refused like any other value', () => {
  expect(() => encode(JSON.parse(`${'['.repeat(100_000)}${']'.repeat(100_000)}`))).toThrow(NotPlainData);
});

test('text of format 1 still reads', () => {
  const text =
    '[[1],{"at":2,"big":3,"bytes":4,"none":-1,"map":7},["Date","1970-01-01T00:00:00.005Z"],["BigInt","7"],["Buffer",5],[6],"AP8=",["Map",8,9],"a",1]';
  const value = { at: new Date(5), big: 7n, bytes: Buffer.from([0, 255]), none: undefined, map: new Map([['a', 1]]) };
  expect(decode(text)).toStrictEqual([value]);
});
