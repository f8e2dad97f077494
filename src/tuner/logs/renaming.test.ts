import { expect, test } from 'vitest';
import { iso, lines, open } from '../../../test/support/logs.ts';

const logOf = (...names) =>
  lines('timestamp,dependency,duration_ms,status', ...names.map((name, i) => `${iso(i)},${name},5,200`));
const LOG = logOf(
  'catalog.shop.svc.cluster.local',
  'Catalog.shop.svc.cluster.local:8080',
  'stock.shop.svc.cluster.local',
  'catalog',
);
const counts = ({ traces }) => Object.fromEntries([...traces].map(([name, { length }]) => [name, length]));

test.each([
  [{ 'catalog.shop.svc.cluster.local': 'catalog' }, { catalog: 3, 'stock.shop.svc.cluster.local': 1 }],
  [{ '*.shop.svc.cluster.local': '*' }, { catalog: 3, stock: 1 }],
  [
    { '*.local': 'shop', 'stock.shop.svc.cluster.local': 'stock' },
    { shop: 2, stock: 1, catalog: 1 },
  ],
  [
    { catalog: 'stock', 'stock.*': 'catalog', 'catalog.*': '$&' },
    { stock: 1, catalog: 1, '$&': 2 },
  ],
])('%j gives %j', async (rename, expected) => {
  expect(counts(await open(LOG, { rename }))).toEqual(expected);
});

test('more names than a log may have dependencies can merge into one', async () => {
  const log = logOf(...Array.from({ length: 1500 }, (_, i) => `10.0.${i >> 8}.${i % 256}`));
  const logs = await open(log, { rename: { '10.0.*': 'cache' } });
  expect([counts(logs), logs.warnings]).toEqual([{ cache: 1500 }, []]);
});

test("a mapping that matches nothing gets a warning with the log's names", async () => {
  const { warnings } = await open(logOf('catalogXshop'), { rename: { 'catalog.shop': 'catalog' } });
  expect(warnings).toEqual([expect.stringMatching(/--rename 'catalog.shop' matches nothing.*catalogXshop/)]);
});

test.each([[{ a: '' }], [{ a: '*' }], [{ a: 1 }], [['a=b']], ['a=b']])('%j is refused', async (rename) => {
  await expect(open(LOG, { rename })).rejects.toThrow(/^rename/);
});
