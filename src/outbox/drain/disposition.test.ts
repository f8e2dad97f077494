import { expect, test } from 'vitest';
import { UpstreamFailedError } from '../../runtime/errors/errors.ts';
import { dispositionOf } from './disposition.ts';

const returned = (verdict, status) => ({ ok: true, value: {}, verdict, status, needsFallback: false });
const threw = (verdict, status) => ({
  ok: false,
  value: new Error('no'),
  verdict,
  status,
  needsFallback: verdict !== 'ignored',
});
const failed = (status) => ({ ...threw('failure', status), value: new UpstreamFailedError('a', status, {}) });
const answered = (status, more) => ({ lastWrite: { status }, usedPool: true, mayHaveSent: () => true, ...more });
const unsent = (more) => answered(undefined, { mayHaveSent: () => false, ...more });
const unseen = (more) => ({ lastWrite: undefined, usedPool: false, mayHaveSent: () => true, ...more });
const fromPg = (verdict, code) => ({ ...threw(verdict), value: { severity: 'ERROR', code }, diagnosed: true });
const undone = unseen({ mayBeAppliedDespite: () => false });
const noProof = (status, mayBeApplied) => ({ missingProof: { status, mayBeApplied } });

test.each([
  // what happened, the call, the write; then its disposition by default, and if idempotent
  ['a 201', returned('success', 201), answered(201), 'delivered', 'delivered'],
  ['a 201, and then a 404 for a read', returned('ignored', 404), answered(201), 'delivered', 'delivered'],
  ['a 409 that classify calls a success', returned('success', 409), answered(409), 'delivered', 'delivered'],
  [
    'a 303 that classify calls a success',
    returned('success', 303),
    answered(303, noProof(303, true)),
    'delivered',
    'delivered',
  ],
  ['a 307 that classify calls a success', returned('success', 307), unsent(noProof(307, false)), 'retry', 'retry'],
  ['a 200 that classify ignores', returned('ignored', 200), answered(200), 'in-doubt', 'in-doubt'],
  ['a 200, after which the work threw', threw('failure', 200), answered(200), 'in-doubt', 'strike'],
  ['a web page', failed(200), answered(200, noProof(200, true)), 'in-doubt', 'retry'],
  [
    'a web page that the work could not parse',
    threw('failure', 200),
    answered(200, noProof(200, true)),
    'in-doubt',
    'retry',
  ],
  ['a 307 to a login page', failed(307), unsent(noProof(307, false)), 'retry', 'retry'],
  ['no connection', threw('failure'), unsent(), 'retry', 'retry'],
  ['a timeout', threw(undefined), answered(undefined), 'in-doubt', 'retry'],
  ['a 503', failed(503), answered(503), 'in-doubt', 'retry'],
  ['a 401', returned('ignored', 401), answered(401), 'retry', 'retry'],
  ['a 421', threw('ignored', 421), answered(421), 'retry', 'retry'],
  ['a 425', threw('ignored', 425), answered(425), 'retry', 'retry'],
  ['a 409', threw('ignored', 409), answered(409), 'refused', 'strike'],
  ['a 422', returned('ignored', 422), answered(422), 'refused', 'refused'],
  ["a 422 to an SDK's own retry", threw('ignored', 422), answered(422, { sentEarlier: true }), 'in-doubt', 'refused'],
  ["a driver's error", threw('failure'), unseen(), 'in-doubt', 'retry'],
  ["a driver's error that classify ignores", threw('ignored'), unseen(), 'refused', 'refused'],
  ['a violated constraint', fromPg('ignored', '23502'), undone, 'refused', 'refused'],
  ['a deadlock', fromPg('ignored', '40P01'), undone, 'retry', 'retry'],
  [
    'a deadlock after another write',
    fromPg('ignored', '40P01'),
    unseen({ mayBeAppliedDespite: () => true }),
    'in-doubt',
    'retry',
  ],
  ['a wrong password', fromPg('ignored', '28P01'), undone, 'retry', 'retry'],
  ["a database's shutdown", fromPg('failure', '57P01'), undone, 'in-doubt', 'retry'],
  ['a violated constraint that classify calls a failure', fromPg('failure', '23502'), undone, 'in-doubt', 'retry'],
  ['a 201, and then a violated constraint', fromPg('ignored', '23502'), answered(201), 'in-doubt', 'strike'],
  [
    "a 404 that another client's work overlooked",
    returned('ignored', 404),
    unseen({ overlookedError: true }),
    'in-doubt',
    'refused',
  ],
])('a write that got %s', (_, call, write, byDefault, ifIdempotent) => {
  expect([false, true].map((idempotent) => dispositionOf({ call, write }, idempotent))).toEqual([
    byDefault,
    ifIdempotent,
  ]);
});
