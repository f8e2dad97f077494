import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { lines } from './logs.ts';
import { scratchFolder } from './scratch.ts';
import { workload } from './workload.ts';

const CALLS = workload({ seconds: 20 }).map(({ startMs, durationMs }) => ({
  timestamp: new Date(startMs).toISOString(),
  dependency: 'payments',
  duration_ms: durationMs,
  status: 200,
}));

/** A folder with the files that a user would have: a log, both kinds of settings, and an outbox whose entry 17 is in doubt and 18 dead. */
export function userFolder() {
  const folder = scratchFolder();
  const write = (name, text) => writeFileSync(join(folder, name), text);
  write('calls.jsonl', lines(...CALLS, 'a row to warn of'));
  write('switchgear.yaml', 'dependencies: { payments: { timeout: { total: 1s } } }');
  write('application.yml', 'resilience4j.circuitbreaker.instances.payments.minimumNumberOfCalls: 2');
  new Database(join(folder, 'outbox.db'))
    .exec(readFileSync('test/fixtures/outbox-1.sql', 'utf8').replace('ID_COLUMN', 'INTEGER PRIMARY KEY AUTOINCREMENT'))
    .exec(
      "UPDATE switchgear_outbox SET id = id + 13; UPDATE switchgear_outbox SET ordering_key = NULL WHERE state = 'dead'",
    )
    .close();
  return folder;
}
