import { expect, test } from 'vitest';
import { labelled, outages, overload, rateLimit, slowExport, slowMinute } from '../../../test/support/troubled-logs.ts';
import { resolveSettings } from '../../config/resolve.ts';
import { profile } from '../profile/profile.ts';
import { needlessLoss } from './check.ts';

function causes(calls, options, stated) {
  const trace = labelled(calls);
  const settings = resolveSettings('a', { timeout: { total: '1m' }, ...options });
  return needlessLoss(trace, profile(trace), settings, stated).map(({ cause }) => cause);
}

test("a timeout that cuts a good call is needless, unless that call's operation has more, or its caller would have left", () => {
  const [calls, timeout] = [slowExport(0.0005), { total: '1s' }];
  expect(causes(calls, { timeout })).toContain('timeout');
  expect(causes(calls, { timeout, operations: { '/export': { timeout: { total: '1m' } } } })).toEqual([]);
  expect(causes(calls, { timeout }, { callerTimeoutMs: 1100 })).toEqual([]);
});

test("a breaker's refusals are needless only if they outnumber the doomed calls that it spares", () => {
  const waiting = (initial) =>
    causes(outages([[300, 320]]), { breaker: { window: { calls: 20 }, cooldown: { initial } } });
  expect([waiting('2m'), waiting('22s')]).toEqual([['breaker'], []]);
  expect(causes(rateLimit(), {})).toEqual([]);
});

test('a bulkhead that turns away calls that all succeeded is needless', () => {
  expect([causes(slowMinute(), { bulkhead: { max: 20 } }), causes(slowMinute(), { bulkhead: { max: 200 } })]).toEqual([
    ['bulkhead'],
    [],
  ]);
});

test('a call that fits its timeout, and runs out of time in the queue, is lost to the bulkhead', () => {
  const options = { timeout: { total: '5.1s' }, bulkhead: { max: 20, queue: 500, maxWait: '5s' } };
  const found = causes(overload(), options);
  expect([found.includes('timeout'), found.includes('bulkhead')]).toEqual([false, true]);
});
