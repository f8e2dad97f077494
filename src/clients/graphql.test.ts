import { expect, test } from 'vitest';
import { graphqlErrors } from './graphql.ts';

const IGNORED = { verdict: 'ignored' };
const FAILURE = { verdict: 'failure', throttled: false };
const THROTTLED = { verdict: 'failure', throttled: true };
const coded = (code) => ({ message: 'no', path: ['item'], extensions: { code } });
const cost = { requestedQueryCost: 150, throttleStatus: { currentlyAvailable: 50, restoreRate: 50 } };

test.each([
  ['data alone', { data: { item: 1 } }, undefined],
  ['an empty list of errors', { data: { item: 1 }, errors: [] }, undefined],
  ['something other than a body', 'text', undefined],
  ['bad input', { data: null, errors: [coded('BAD_USER_INPUT')] }, IGNORED],
  ["Hasura's violated constraint", { errors: [coded('constraint-violation')] }, IGNORED],
  ["GitHub's missing repository", { data: { item: null }, errors: [{ type: 'NOT_FOUND', path: ['item'] }] }, IGNORED],
  ["GitHub's rate limit", { errors: [{ type: 'RATE_LIMITED' }] }, THROTTLED],
  [
    "Shopify's rate limit",
    { errors: [coded('THROTTLED')], extensions: { cost } },
    { ...THROTTLED, retryAfterMs: 2000 },
  ],
  ["a gateway's error with no code", { errors: [{ message: 'Something went wrong' }] }, FAILURE],
  ['a mistake beside a server error', { data: null, errors: [coded('FORBIDDEN'), coded('OOPS')] }, FAILURE],
  ['partial data', { data: { item: null, other: 0 }, errors: [coded('INTERNAL_SERVER_ERROR')] }, IGNORED],
  ["urql's result with a mistake", { error: { graphQLErrors: [coded('FORBIDDEN')] } }, IGNORED],
  ["urql's result with partial data", { data: { other: 1 }, error: { graphQLErrors: [coded('OOPS')] } }, IGNORED],
  ["urql's result with no answer", { error: { graphQLErrors: [], networkError: new Error('down') } }, FAILURE],
])('judges %s', (_, value, diagnosis) => {
  expect(graphqlErrors({ ok: true, value, status: 200 })).toEqual(diagnosis);
});

test.each([
  ['graphql-request', (errors) => ({ response: { status: 200, data: null, errors } })],
  ['Apollo Client 3', (errors) => ({ graphQLErrors: errors, networkError: null })],
  ['Apollo Client 4', (errors) => ({ errors, data: null })],
])('judges what %s throws', (_, fieldsOf) => {
  const judge = (code) => graphqlErrors({ ok: false, error: Object.assign(new Error(), fieldsOf([coded(code)])) });
  expect(['NOT_FOUND', 'INTERNAL_SERVER_ERROR', 'THROTTLED'].map(judge)).toEqual([IGNORED, FAILURE, THROTTLED]);
});

test('leaves an error status to the usual rules, unless the body says that it is throttling', () => {
  const judge = (status, code) => graphqlErrors({ ok: true, value: { errors: [coded(code)] }, status });
  expect([judge(500, 'BAD_USER_INPUT'), judge(401, 'OOPS'), judge(403, 'RATE_LIMITED')]).toEqual([
    undefined,
    undefined,
    THROTTLED,
  ]);
});
