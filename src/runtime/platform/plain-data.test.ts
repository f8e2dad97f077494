import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decode, encode as encodeAs, NotPlainData } from './plain-data.ts';

const encode = (value) => encodeAs(value, 'argument');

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
    fc.property(
      fc.oneof(fc.anything({ ...all, withTypedArray: true, stringUnit }), fc.jsonValue({ stringUnit })),
      (value) => {
        const text = Buffer.from(encode(value)).toString();
        expect([decode(text), text.includes('\0')]).toStrictEqual([value, false]);
      },
    ),
    { seed: 1, numRuns: 500 },
  );
});

test.each([Buffer.from, Uint8Array, Float32Array, DataView])(
  'a view keeps its class, and brings none of the memory around it: case %#',
  (View) => {
    const memory = new Uint8Array(10_000).fill(65).buffer;
    const view = View === Buffer.from ? Buffer.from(memory, 8, 4) : new View(memory, 8, 4);
    const copy = decode(encode(view));
    expect([copy.constructor, Buffer.from(copy.buffer, copy.byteOffset, copy.byteLength)]).toEqual([
      view.constructor,
      Buffer.alloc(view.byteLength, 65),
    ]);
    expect(encode(view).length).toBeLessThan(100);
  },
);

test('what JSON would change or choke on comes back as it was', () => {
  const cycle = { list: [] };
  cycle.list.push(cycle, cycle);
  for (const value of [
    cycle,
    [-0],
    [Number.NaN],
    { a: undefined },
    Array(2),
    Buffer.alloc(0),
    JSON.parse('{"__proto__":1}'),
  ]) {
    expect(decode(encode(value))).toStrictEqual(value);
  }
});

test('a hidden property is refused on an argument, and left off a result', () => {
  for (const value of [{ a: 1 }, { a: 1n }, [1]]) {
    Object.defineProperty(value, 'id', { value: 'alice' });
    expect(() => encode([value])).toThrow('not enumerable');
    expect(decode(encodeAs(value, 'result'))).toEqual(value);
  }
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
  expect([decode(text), decode('{"json":[{"a":1}]}')]).toStrictEqual([[value], [{ a: 1 }]]);
});
