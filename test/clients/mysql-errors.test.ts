import { createPool } from 'mysql2/promise';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { checksOf, expectRateLimit } from '../support/client-errors.ts';
import { mariadb } from '../support/databases.ts';
import { freePort } from '../support/servers.ts';

const { expectIgnored, expectOutage } = checksOf('mariadb');

let server;
let root;
const connectAs = (user, options) => createPool({ host: '127.0.0.1', port: server.port, user, ...options });

beforeAll(async () => {
  server = await mariadb();
  root = connectAs('root', { multipleStatements: true });
  await root.query(`
    CREATE DATABASE shop;
    CREATE TABLE shop.item (id int PRIMARY KEY, name varchar(3) NOT NULL, stock int CHECK (stock >= 0));
    INSERT INTO shop.item VALUES (1, 'a', 1);
    CREATE USER app, guest;
    CREATE USER crowded WITH MAX_USER_CONNECTIONS -1;
    CREATE USER metered WITH MAX_QUERIES_PER_HOUR 1;
    GRANT ALL ON shop.* TO app`);
});
afterAll(async () => {
  await root?.end();
  await server?.remove();
});

function poolOf(user, options) {
  const pool = connectAs(user, options);
  onTestFinished(() => pool.end());
  return pool;
}

test.each([
  ["INSERT INTO shop.item VALUES (1, 'a', 1)", 'conflict'],
  ['INSERT INTO shop.item VALUES (2, NULL, 1)', 'invalid'],
  ["INSERT INTO shop.item VALUES (2, 'too long', 1)", 'invalid'],
  ["INSERT INTO shop.item VALUES (2, 'a', -1)", 'invalid'],
  ["INSERT INTO shop.item VALUES (2, 'a', 'many')", 'invalid'],
  ['INSERT INTO shop.item (id) VALUES (2)', 'invalid'],
  ['SELEC 1', 'invalid'],
  ['SELECT * FROM shop.nothing', 'invalid'],
  ["SIGNAL SQLSTATE '45000'", 'invalid'],
])('%s is no outage', async (text, kind) => {
  const pool = poolOf('app');
  await expectIgnored(() => pool.query(text), kind);
});

test('an undefined parameter, a denied table and a wrong password are no outage', async () => {
  const [guest, stranger] = [poolOf('guest'), poolOf('app', { password: 'wrong' })];
  await expectIgnored(() => guest.execute('SELECT ?', [undefined]), 'invalid');
  await expectIgnored(() => guest.query('SELECT * FROM shop.item'), 'forbidden');
  await expectIgnored(() => stranger.query('SELECT 1'), 'unauthenticated');
});

test('a locked row is no outage', async () => {
  const pool = poolOf('app');
  const holder = await pool.getConnection();
  await holder.query('BEGIN');
  await holder.query('SELECT * FROM shop.item FOR UPDATE');
  await expectIgnored(() => pool.query('SELECT * FROM shop.item FOR UPDATE NOWAIT'), 'contention');
});

test('a read-only server opens the breaker', async () => {
  await root.query('SET GLOBAL read_only = 1');
  onTestFinished(() => root.query('SET GLOBAL read_only = 0'));
  const pool = poolOf('app');
  expect((await expectOutage(() => pool.query('DELETE FROM shop.item'))).cause.errno).toBe(1290);
});

test('a statement timeout opens the breaker', async () => {
  const pool = poolOf('app');
  const slow = 'SET STATEMENT max_statement_time = 0.01 FOR SELECT SLEEP(9) FROM shop.item';
  expect((await expectOutage(() => pool.query(slow))).cause.errno).toBe(1969);
});

test("a user's connection limit, and a server that is down, open the breaker", async () => {
  const [crowded, down] = [poolOf('crowded'), poolOf('app', { port: await freePort() })];
  expect((await expectOutage(() => crowded.query('SELECT 1'))).cause.message).toMatch(/max_user_connections/);
  expect((await expectOutage(() => down.query('SELECT 1'))).cause.code).toBe('ECONNREFUSED');
});

test("a user's limit on queries limits the rate", async () => {
  const pool = poolOf('metered');
  await expectRateLimit(() => pool.query('SELECT 1'));
});
