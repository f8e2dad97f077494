import { expect, test } from 'vitest';
import { hostOfUrl, shareable } from './names.ts';

test.each([
  ['https://me:pw@Shop.test:443/a?b=c', 'shop.test'],
  ['http://shop.test:8080?next=me@mail.test', 'shop.test:8080'],
  ['http://[fd00::a]:81/@me', '[fd00::a]:81'],
  ['postgres://me:p/w@db.test:5432/shop', 'db.test:5432'],
  ['jdbc:sqlserver://db.test;password=pw', 'db.test'],
  ['/only/a/path?to=http://shop.test', undefined],
])('the host of %s is %s', (url, host) => {
  expect(hostOfUrl(url)).toBe(host);
});

test.each([
  ['GET https://me:pw@shop.test/users/17?token=x', 'GET shop.test/users/:id'],
  ['/v2/orders/3f2b8c1e-9a4d-4e7b-8c1e-5d6f7a8b9c0d/lines#top', '/v2/orders/:id/lines'],
  ['/users/me@mail.test;jsessionid=1', '/users/:id'],
  ['search?q=private', 'search'],
  ['me:pw@tcp(db.test)/shop', 'tcp(db.test)/shop'],
  ['payments/ledger-service-v2', 'payments/ledger-service-v2'],
  ['route/shop/rule/0', 'route/shop/rule/0'],
  ['shop@docker', 'shop@docker'],
  ['in stock?', 'in stock?'],
])('%s is shared as %s', (name, shared) => {
  expect(shareable(name)).toBe(shared);
});
