import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { json } from '../../test/support/command.ts';
import { scratchFile, scratchFolder } from '../../test/support/scratch.ts';
import { csvOf, workload } from '../../test/support/workload.ts';

// The name looks like a secret's, and tune's own comments have it.
const NAME = 'token-3f9a8c7b6d5e4f3a';
const CALLS = csvOf(workload({ seconds: 12 }), NAME);

/** Tunes, edits the configuration and tunes again. Gives the file, and what the report has of it. */
async function afterEditing(target, file, edit) {
  const out = scratchFolder();
  const read = (name) => readFileSync(join(out, name), 'utf8');
  const tune = () => json('tune', scratchFile('calls.csv', CALLS), '--target', target, '--out', out);
  await tune();
  const edited = edit(read(file));
  expect(edited).not.toBe(read(file));
  writeFileSync(join(out, file), edited);
  await tune();
  const report = read('report.html');
  const [, head, code] = /<details id="file-0">(.*?)<pre>\n(.*?)<\/pre>/s.exec(report);
  const shown = code.replace(/&#(\d+);/g, (_, point) => String.fromCodePoint(point));
  return { text: read(file), report, shown, isOffered: head.includes('data-copy') };
}

const option = (line) => (text) => text.replace('    timeout:\n', `    ${line}\n$&`);

describe.each([
  [
    'switchgear',
    'switchgear.yaml',
    {
      'a value': (text) => text.replace('connect: 1s', 'connect: 2s # pinned'),
      'a comment': option('# Agreed with @payments, to bypass the queue: https://tracker.example/OPS-1234'),
      'plain options': option('shadow: true\n    retry: { attempts: 2 }\n    origin: https://stock.internal:8443'),
      'another dependency': (text) => text.replace('dependencies:\n', '$&  mail: { timeout: { total: 1s } }\n'),
    },
    {
      'a header': option('headers: { x-tenant: hunter2 }'),
      'a merged header': option('<<: { headers: { x-tenant: hunter2 } }'),
      'a proxy': option('proxy: http://me:hunter2@proxy.internal'),
      "a webhook's path": option('baseUrl: https://hooks.example/services/hunter2Xk3j9QpL0aZ7'),
      'a header in a comment': option('# headers: { x-tenant: hunter2 }'),
      'an origin in a comment': option('shadow: true # was https://me:hunter2@stock.internal'),
    },
  ],
  [
    'resilience4j',
    'application.yml',
    {
      'a value and a comment': (text) => text.replace('maxWaitDuration: 0s', 'maxWaitDuration: 5ms # for bursts'),
      "a client's url": (text) => text.replace('    connectTimeout', '    url: https://stock.internal/items\n$&'),
    },
    {
      'an unknown key': (text) => `db: { pin: hunter2 }\n${text}`,
      'a url with a query': (text) => text.replace('    connectTimeout', '    url: https://a.example/?k=hunter2\n$&'),
    },
  ],
])('for %s, after the user has added', (target, file, harmless, secret) => {
  test.each(Object.entries(harmless))('%s, the report offers the file to the byte', async (_, edit) => {
    const { text, shown, isOffered } = await afterEditing(target, file, edit);
    expect([shown, isOffered]).toEqual([text, true]);
  });

  test.each(Object.entries(secret))('%s, the report withholds it', async (_, edit) => {
    const { text, report, isOffered } = await afterEditing(target, file, edit);
    expect([text.includes('hunter2'), report.includes('hunter2'), isOffered]).toEqual([true, false, false]);
  });
});
