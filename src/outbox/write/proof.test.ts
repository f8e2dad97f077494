import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { findMissingProof } from './proof.ts';
import { WriteRequest } from './write-request.ts';

const PAGE = '<!doctype html><title>Sign in</title>';

function post(path, status, { type = 'application/json', body = '{}', headers = [], encoding } = {}) {
  const request = new WriteRequest({ method: 'POST', path, headers });
  request.onResponse(status, (name) => ({ 'content-type': type, 'content-encoding': encoding })[name]);
  for (const byte of Buffer.from(body)) request.onData(Buffer.of(byte));
  request.onEnd(true);
  return request;
}
const html = (body, more) => ({ type: 'text/html', body, ...more });

test.each([
  ['JSON', [post('/a', 200)]],
  ['a plain ok that is labelled as HTML', [post('/a', 200, html('ok'))]],
  ['a gzipped ok', [post('/a', 200, html(gzipSync('ok'), { encoding: 'gzip' }))]],
  ['XML', [post('/a', 200, { type: 'text/xml', body: '<Result/>' })]],
  ['unlabelled XML', [post('/a', 200, { type: '', body: '<?xml version="1.0"?><Result/>' })]],
  ['a page for a form', [post('/a', 200, html(PAGE, { headers: ['Content-Type', 'multipart/form-data'] }))]],
  ['a 307 to an API', [post('/a', 307), post('/v2/a', 200)]],
  ['a 308 that adds a slash', [post('/a', 308), post('/a/', 200, html('ok'))]],
  ['a 302, and then JSON for the same request', [post('/a', 302), post('/a', 200)]],
])('%s is proof', (_, requests) => {
  expect(findMissingProof(requests)).toBeUndefined();
});

test.each([
  ['a page', [post('/a', 200, html(PAGE))], 200, true],
  ['a page after blank lines', [post('/a', 200, html(`\ufeff\n\n   ${PAGE}`))], 200, true],
  ['a fragment', [post('/a', 200, html('<h1>Down</h1>'))], 200, true],
  ['a page labelled as text', [post('/a', 202, { type: 'text/plain', body: PAGE })], 202, true],
  ['a page in an unknown encoding', [post('/a', 200, html('????????', { encoding: 'zstd' }))], 200, true],
  ['a 303', [post('/a', 303)], 303, true],
  ['a 302, and then another write', [post('/a', 302), post('/b', 200)], 302, true],
  ['a 307 to text', [post('/a', 307), post('/wait', 200, html('Try later'))], 307, true],
  ['a 307 that was not followed', [post('/a', 307)], 307, false],
  ['a 307 to a login API', [post('/a', 307), post('/auth/sign-in?next=/a', 200)], 307, false],
  ['a 307 to a login page that takes no POST', [post('/a', 307), post('/login', 405)], 307, false],
])('%s is no proof', (_, requests, status, mayBeApplied) => {
  expect(findMissingProof(requests)).toMatchObject({ status, mayBeApplied });
});
