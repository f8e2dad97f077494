import { expect, test } from 'vitest';
import { iso, lines, outcomes } from '../../../../test/support/logs.ts';

/** Each row is its cells under these headings, and then its outcome. */
async function check(headings, rows, options) {
  const text = lines(`timestamp,duration_ms,${headings}`, ...rows.map(([cells], ms) => `${iso(ms)},5,${cells}`));
  expect(await outcomes(text, options)).toEqual(rows.map((row) => row[1]));
}

test("a status may be a client's error code", async () => {
  await check('status', [
    ['OK', 'success'],
    ['NOT_FOUND', 'ignored'],
    ['resource_exhausted', 'failure'],
    ['CANCELLED', 'cancelled'],
    ['23505', 'ignored'],
    ['57P01', 'failure'],
    ['ER_DUP_ENTRY', 'ignored'],
    ['P2025', 'ignored'],
    ['WRONGTYPE', 'ignored'],
    ['ERR', 'failure'],
    ['NoSuchKey', 'ignored'],
    ['ThrottlingException', 'failure'],
  ]);
});

test("numbers are gRPC's under a heading that says so, alone or beside an HTTP status", async () => {
  const rows = [
    ['0', 'success'],
    ['5', 'ignored'],
    ['14', 'failure'],
    ['DeadlineExceeded', 'failure'],
  ];
  await check('grpc_status', rows);
  await check('status,grpc.status_code', [
    ...rows.map(([cell, outcome]) => [`200,${cell}`, outcome]),
    ['200,', 'success'],
  ]);
});

test("an error's column tells whose fault a failure was", async () => {
  await check('status,error', [
    ['ok,NOT_FOUND', 'success'],
    ['error,5 NOT_FOUND: no such item', 'ignored'],
    [',WRONGTYPE Operation against a key', 'ignored'],
    [',socket hang up', 'failure'],
    ['400,ProvisionedThroughputExceededException', 'failure'],
    ['400,bad name', 'ignored'],
    ['500,NOT_FOUND', 'failure'],
  ]);
});

test('--failure outranks the code', async () => {
  const rows = [
    ['ok,', 'success'],
    ['NOT_FOUND,NOT_FOUND', 'failure'],
  ];
  await check('status,error', rows, { failure: ['NOT_FOUND'] });
});

test("Envoy's gRPC status tells what became of a 200", async () => {
  const cases = [
    [{ grpc_status: 'OK' }, 'success'],
    [{ grpc_status: 'NotFound' }, 'ignored'],
    [{ grpc_status_number: 14 }, 'failure'],
    [{ grpc_status: 'Unknown', path: '/shop.Items/Get' }, 'failure'],
    [{ grpc_status: 'Unknown', path: '/items/1' }, 'success'],
    [{ grpc_status: null }, 'success'],
  ];
  const entry = { response_code: 200, response_flags: '-', duration: 5, method: 'POST', authority: 'stock' };
  const text = lines(...cases.map(([fields], ms) => ({ start_time: iso(ms), ...entry, ...fields })));
  expect(await outcomes(text)).toEqual(cases.map((each) => each[1]));
});

test("Micrometer's CLIENT_ERROR is a 4xx as an outcome, and no answer as a status", async () => {
  await check('outcome', [
    ['SUCCESS', 'success'],
    ['REDIRECTION', 'success'],
    ['CLIENT_ERROR', 'ignored'],
    ['SERVER_ERROR', 'failure'],
  ]);
  await check('status,outcome,exception', [
    ['200,SUCCESS,none', 'success'],
    ['IO_ERROR,UNKNOWN,none', 'failure'],
    ['CLIENT_ERROR,UNKNOWN,ConnectException', 'failure'],
    ['CLIENT_ERROR,UNKNOWN,none', 'cancelled'],
  ]);
});
