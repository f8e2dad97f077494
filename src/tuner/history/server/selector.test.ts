import { expect, test } from 'vitest';
import { parseMatchers, selector } from './selector.ts';

test.each([
  ['job=shop', 'job="shop"'],
  [' job = shop , env != "a,b", ', 'job="shop",env!="a,b"'],
  ['{job=~"shop|cart",pod!~\'x\\d{1,2}\'}', 'job=~"shop|cart",pod!~"x\\\\d{1,2}"'],
  ['pod=~x\\d{1,2}', 'pod=~"x\\\\d{1,2}"'],
  ['job="a\\"} or vector(1) #"', 'job="a\\"} or vector(1) #"'],
  ['job=', 'job=""'],
])('--match %s is read as PromQL has it', (text, matchers) => {
  expect(selector(['up'], parseMatchers(text))).toBe(`{__name__="up",${matchers}}`);
});

test.each(['shop', 'up{job="shop"}', 'job="shop', '__name__=up', '{}', 'job="a"} or {x="b"'])(
  '--match %s is refused',
  (text) => {
    expect(() => parseMatchers(text)).toThrow('give labels and values');
  },
);
