// Prints the durable writes per second of one contender, and checks that every one was stored.
import { equal } from 'node:assert/strict';
import { openOutbox, payment, queueing, write } from './writer.mjs';

const [contender, place, ...numbers] = process.argv.slice(2);
const [inFlight, writes] = numbers.map(Number);

const CONTENDERS = {
  async outbox() {
    const outbox = await openOutbox(place);
    const { payments, charge } = await queueing(outbox);
    return {
      write: (from, to) => write(charge, from, to, inFlight),
      async finish() {
        const [{ pending }] = await payments.backlog();
        await outbox.drop({});
        await outbox.close();
        return pending;
      },
    };
  },

  // One table with no index, as durable as the outbox, and with as many writes in a commit as are in flight.
  async bare() {
    const { default: Sqlite } = await import('better-sqlite3');
    const db = new Sqlite(place);
    db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON');
    db.exec('CREATE TABLE writes (id INTEGER PRIMARY KEY, body TEXT)');
    const insert = db.prepare('INSERT INTO writes (body) VALUES (?)');
    const commit = db.transaction((from) => {
      for (let n = from; n < from + inFlight; n++) insert.run(JSON.stringify(payment(n)));
    });
    return {
      write(from, to) {
        for (let n = from; n < to; n += inFlight) commit(n);
      },
      finish: () => db.prepare('SELECT COUNT(*) FROM writes').pluck().get(),
    };
  },
};

const store = await CONTENDERS[contender]();
const warmUp = writes / 2;
await store.write(0, warmUp);
const began = performance.now();
await store.write(warmUp, warmUp + writes);
const tookMs = performance.now() - began;
equal(await store.finish(), warmUp + writes);
console.log((writes * 1000) / tookMs);
