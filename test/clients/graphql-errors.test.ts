import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { buildSchema, GraphQLError, graphql } from 'graphql';
import { expect, test } from 'vitest';
import { graphqlErrors } from '../../src/clients/graphql.ts';
import { expectOutage, expectRateLimit } from '../support/client-errors.ts';
import { client, listen } from '../support/sockets.ts';

const schema = buildSchema('type Query { name(id: Int): String, broken: String, coded(code: String): String }');
const rootValue = {
  name: () => 'lamp',
  broken: () => Promise.reject(new Error('the database is down')),
  coded: ({ code }) => Promise.reject(new GraphQLError('no', { extensions: { code } })),
};

/** A server that answers everything with a 200. */
async function serve() {
  const server = createServer(async (request, response) => {
    const { query, variables } = await json(request);
    response.end(JSON.stringify(await graphql({ schema, rootValue, source: query, variableValues: variables })));
  });
  return (await listen(server)).origin;
}

const ask = async (fetch, url, body) => (await fetch(url, { method: 'POST', body: JSON.stringify(body) })).json();

test.each([
  ['a syntax error', { query: '{ name' }],
  ['an unknown field', { query: '{ nothing }' }],
  ['a variable of the wrong type', { query: 'query($id: Int) { name(id: $id) }', variables: { id: 'x' } }],
  ['no name among two operations', { query: 'query a { name } query b { name }' }],
  ['BAD_USER_INPUT', { query: '{ coded(code: "BAD_USER_INPUT") }' }],
  ['NOT_FOUND', { query: '{ coded(code: "NOT_FOUND") }' }],
  ['FORBIDDEN', { query: '{ coded(code: "FORBIDDEN") }' }],
  ['partial data', { query: '{ name broken }' }],
])('%s reaches the caller, and is no outage', async (_, body) => {
  const origin = await serve();
  const api = client(origin, { timeout: { read: '20s', total: '20s' }, classify: graphqlErrors });
  const query = api.operation('query', ({ fetch }) => ask(fetch, '/', body), { fallback: 'fallback' });
  const expected = await ask(fetch, origin, body);
  expect(expected.errors).toHaveLength(1);
  for (let n = 0; n < 30; n++) expect(await query()).toEqual(expected);
  expect([api.state, api.stats().ignored]).toEqual(['closed', 30]);
});

test('a resolver that fails, and leaves no data, opens the breaker', async () => {
  const origin = await serve();
  const { cause } = await expectOutage(() => ask(fetch, origin, { query: '{ broken }' }), { classify: graphqlErrors });
  expect(cause.code).toBe('UPSTREAM_FAILED');
});

test('THROTTLED limits the rate', async () => {
  const origin = await serve();
  await expectRateLimit(() => ask(fetch, origin, { query: '{ coded(code: "THROTTLED") }' }), {
    classify: graphqlErrors,
  });
});
