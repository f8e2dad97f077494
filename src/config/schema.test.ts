import { readFileSync } from 'node:fs';
import { toJsonSchema } from '@valibot/to-json-schema';
import { Ajv } from 'ajv';
import * as v from 'valibot';
import { expect, test } from 'vitest';
import { scratchFile } from '../../test/support/scratch.ts';
import { fileEntrySchema } from './http-schema.ts';
import { loadConfig } from './load.ts';

// After a change to the options, `npx vitest run src/config --update` rewrites the published schema.
test('the published JSON Schema is the one that the options give', async () => {
  const file = v.strictObject({ dependencies: v.record(v.string(), fileEntrySchema) });
  const schema = { title: 'switchgear.yaml', ...toJsonSchema(file, { typeMode: 'input', ignoreActions: ['check'] }) };
  await expect(`${JSON.stringify(schema, null, 2)}\n`).toMatchFileSnapshot('../../switchgear.schema.json');
});

const timeout = { total: '1s' };
test.each([
  [true, { timeout: { connect: 50, read: '400MS', total: '1.5 s' }, origin: 'https://a', record: 'calls.jsonl' }],
  [true, { timeout, breaker: { window: { calls: 20 }, slow: { after: '1s' }, cooldown: { jitter: 0 } } }],
  [true, { timeout, bulkhead: { max: 1, queue: 0 }, record: { path: 'a', maxBytes: 50_000 } }],
  [true, { timeout, breaker: { mode: 'auto', cooldown: { max: '1m' } }, bulkhead: { mode: 'auto', max: 5 } }],
  [true, { timeout, breaker: { window: { time: '1s', stretch: true } } }],
  [false, { timeout, breaker: { window: { calls: 20, stretch: true } } }],
  [false, { timeout, breaker: { mode: 'adaptive' } }],
  [true, { timeout, operations: { 'a.b': { timeout: { total: '30s' } }, constructor: { timeout: { read: 5 } } } }],
  [false, { timeout, operations: { constructor: { timeout: { total: 0 } } } }],
  [false, { timeout, operations: { report: { total: '30s' } } }],
  [false, { timeout, operations: [{ timeout }] }],
  [false, {}],
  [false, { timeout: { total: '800' } }],
  [false, { timeout: { total: 0 } }],
  [false, { timeout, breaker: { failureRate: 50 } }],
  [false, { timeout, breaker: { window: { calls: 20, time: '1s' } } }],
  [false, { timeout, breaker: { probe: 3 } }],
  [false, { timeout, bulkhead: { max: 1.5 } }],
])('an editor and the loader agree that valid is %s for %j', (valid, options) => {
  const validate = new Ajv().compile(JSON.parse(readFileSync('switchgear.schema.json', 'utf8')));
  const content = { dependencies: { a: options } };
  const load = () => loadConfig(scratchFile('switchgear.yaml', JSON.stringify(content)));
  expect(validate(content)).toBe(valid);
  if (valid) expect(load).not.toThrow();
  else expect(load).toThrow();
});
