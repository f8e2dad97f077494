import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { readText } from './yaml-file.ts';

const folder = mkdtempSync(join(tmpdir(), 'switchgear-text-'));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

function read(bytes) {
  writeFileSync(join(folder, 'file.yaml'), bytes);
  return readText(join(folder, 'file.yaml'));
}

const TEXT = 'name: café 支付 🔌\n';

test.each([
  ['UTF-8', Buffer.from(TEXT)],
  ['UTF-8 with a byte-order mark', Buffer.from(`\ufeff${TEXT}`)],
  ['little-endian UTF-16 with a byte-order mark', Buffer.from(`\ufeff${TEXT}`, 'utf16le')],
  ['big-endian UTF-16 with a byte-order mark', Buffer.from(`\ufeff${TEXT}`, 'utf16le').swap16()],
])('a file in %s is read', (_, bytes) => expect(read(bytes)).toBe(TEXT));

test('an empty file is empty text', () => expect(read('')).toBe(''));

test('a byte that is not UTF-8 is replaced, and the rest of the file is read', () => {
  expect(read(Buffer.from('# café\na: 1\n', 'latin1'))).toBe('# caf\ufffd\na: 1\n');
});

test('HTML inside a value does not choose the encoding', () => {
  const text = `page: <meta charset="windows-1252">\n${TEXT}`;
  expect(read(text)).toBe(text);
});
