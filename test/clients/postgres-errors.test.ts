import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PrismaPg } from '@prisma/adapter-pg';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { checksOf } from '../support/client-errors.ts';
import { freePort, postgres, sql } from '../support/servers.ts';

const { expectIgnored, expectOutage } = checksOf('postgresql');

let server;
let url;
beforeAll(async () => {
  server = await postgres('fsync=off');
  url = await server.newDatabase();
  await sql(
    url,
    `CREATE TABLE item (id int PRIMARY KEY, stock int NOT NULL CHECK (stock >= 0), parent int REFERENCES item);
     INSERT INTO item VALUES (1, 1);
     CREATE ROLE guest LOGIN;
     CREATE ROLE crowded LOGIN CONNECTION LIMIT 0`,
  );
});
afterAll(() => server?.remove());

const as = (user) => url.replace('test@', `${user}@`);
const withSetting = (setting) => `${url}?options=${encodeURIComponent(`-c ${setting}`)}`;
const nowhere = async () => `postgres://test@127.0.0.1:${await freePort()}/none`;

function poolOf(connectionString) {
  const pool = new pg.Pool({ connectionString });
  onTestFinished(() => pool.end());
  return pool;
}

describe('pg', () => {
  test.each([
    ['INSERT INTO item VALUES (1, 1)', 'conflict'],
    ['INSERT INTO item VALUES (2, -1)', 'invalid'],
    ['INSERT INTO item VALUES (2, 1, 99)', 'invalid'],
    ["SELECT 'x'::int", 'invalid'],
    ['SELEC 1', 'invalid'],
    ['SELECT * FROM nothing', 'invalid'],
    ["DO 'BEGIN RAISE ''no credit''; END'", 'invalid'],
    ["DO 'BEGIN RAISE ''no credit'' USING ERRCODE = ''ZZ001''; END'", 'invalid'],
  ])('%s is no outage', async (text, kind) => {
    const pool = poolOf(url);
    await expectIgnored(() => pool.query(text), kind);
  });

  test('too few parameters, a denied table and an unknown role are no outage', async () => {
    await expectIgnored(() => sql(url, { text: 'SELECT $1::int, $2::int', values: [1] }), 'invalid');
    await expectIgnored(() => sql(as('guest'), 'SELECT * FROM item'), 'forbidden');
    await expectIgnored(() => sql(as('nobody'), 'SELECT 1'), 'unauthenticated');
  });

  test('a serialization failure is no outage', async () => {
    const pool = poolOf(url);
    await expectIgnored(async () => {
      const client = await pool.connect();
      try {
        await client.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM item');
        await pool.query('UPDATE item SET stock = 1');
        await client.query('UPDATE item SET stock = 1');
      } finally {
        await client.query('ROLLBACK').finally(() => client.release());
      }
    }, 'contention');
  });

  test.each([
    ['a read-only server', () => withSetting('default_transaction_read_only=on'), 'DELETE FROM item', '25006'],
    ['a statement timeout', () => withSetting('statement_timeout=10'), 'SELECT pg_sleep(9)', '57014'],
    ['a shutdown', () => url, 'SELECT pg_terminate_backend(pg_backend_pid())', '57P01'],
    ['too many connections', () => as('crowded'), 'SELECT 1', '53300'],
    ['a server that is down', nowhere, 'SELECT 1', 'ECONNREFUSED'],
  ])('%s opens the breaker', async (_, urlOf, text, code) => {
    const target = await urlOf();
    expect((await expectOutage(() => sql(target, text))).cause.code).toBe(code);
  });
});

describe('Prisma', () => {
  const SCHEMA = `
    generator client {
      provider = "prisma-client-js"
      output   = "./generated"
    }
    datasource db {
      provider = "postgresql"
    }
    model item {
      id     Int  @id
      stock  Int
      parent Int?
    }`;
  let PrismaClient;

  beforeAll(async () => {
    const folder = mkdtempSync(join(tmpdir(), 'switchgear-prisma-'));
    symlinkSync(join(import.meta.dirname, 'node_modules'), join(folder, 'node_modules'));
    writeFileSync(join(folder, 'schema.prisma'), SCHEMA);
    // Generating uses no schema engine, but the command would download one unless it is given a path.
    const env = { ...process.env, CHECKPOINT_DISABLE: '1', PRISMA_SCHEMA_ENGINE_BINARY: '/bin/false' };
    execFileSync(process.execPath, ['node_modules/prisma/build/index.js', 'generate'], { cwd: folder, env });
    ({ PrismaClient } = createRequire(import.meta.url)(join(folder, 'generated')));
    return () => rmSync(folder, { recursive: true, force: true });
  });

  function prismaOf(connectionString) {
    const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString }) });
    onTestFinished(() => prisma.$disconnect());
    return prisma;
  }

  test.each([
    ['a duplicate', ({ item }) => item.create({ data: { id: 1, stock: 1 } }), 'conflict'],
    ['a missing row', ({ item }) => item.findUniqueOrThrow({ where: { id: 9 } }), 'missing'],
    ['a missing parent', ({ item }) => item.create({ data: { id: 2, stock: 1, parent: 9 } }), 'invalid'],
    ['a failed check', ({ item }) => item.create({ data: { id: 2, stock: -1 } }), 'invalid'],
    ['a wrong argument', ({ item }) => item.create({ data: { id: 'x' } }), 'invalid'],
    ["a raw query's syntax error", (prisma) => prisma.$queryRaw`SELEC 1`, 'invalid'],
    ["a raw query's duplicate", (prisma) => prisma.$executeRaw`INSERT INTO item VALUES (1, 1)`, 'conflict'],
  ])('%s is no outage', async (_, work, kind) => {
    const prisma = prismaOf(url);
    await expectIgnored(() => work(prisma), kind);
  });

  test('a serialization failure at the commit is no outage', async () => {
    const prisma = prismaOf(url);
    await sql(url, 'CREATE TABLE turn (n int)');
    const skew = async (transaction) => {
      await transaction.$executeRaw`INSERT INTO turn SELECT count(*) FROM turn`;
      await sql(url, 'BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO turn SELECT count(*) FROM turn; COMMIT');
    };
    const options = { isolationLevel: 'Serializable', maxWait: 30_000, timeout: 30_000 };
    await expectIgnored(() => prisma.$transaction(skew, options), 'contention', 'failure');
  });

  test.each([
    ['a read-only server', () => withSetting('default_transaction_read_only=on'), /read-only/],
    ['too many connections', () => as('crowded'), /too many/i],
    ['a server that is down', nowhere, /reach database|ECONNREFUSED/],
  ])('%s opens the breaker', async (_, urlOf, message) => {
    const prisma = prismaOf(await urlOf());
    const { cause } = await expectOutage(() => prisma.item.create({ data: { id: 5, stock: 1 } }));
    expect(`${cause.code} ${cause.message}`).toMatch(message);
  });
});
