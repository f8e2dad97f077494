import { expect, onTestFinished, vi } from 'vitest';
import { faultOf } from '../../src/clients/diagnose.ts';
import { dependency } from '../../src/index.ts';
import { fakeClock } from '../../src/testing/index.ts';
import { rejection } from './calls.ts';
import { outcomes, T0 } from './logs.ts';

/**
 * The outcome that the tuner reads from a span of this error, as OpenTelemetry's SDK records one: the exception's type
 * is its code, or else its name.
 */
async function outcomeInLog(error, system) {
  const pairs = (fields) => Object.entries(fields).map(([key, value]) => ({ key, value }));
  const exception = { 'exception.type': String(error.code ?? error.name), 'exception.message': error.message };
  const tags = { 'span.kind': 'client', error: true, 'db.system': system };
  const span = {
    spanID: '1',
    startTime: T0 * 1000,
    duration: 5000,
    tags: pairs({ ...tags, 'http.status_code': error.$metadata?.httpStatusCode }),
    logs: [{ fields: pairs(exception) }],
  };
  return (await outcomes(JSON.stringify({ spans: [span] })))[0];
}

/**
 * The checks below for one system, which also check that the tuner judges a log of the error as the breaker did.
 * `inLog` is for an error whose code and message don't tell that.
 */
export function checksOf(system) {
  return {
    async expectIgnored(work, kind, inLog = 'ignored') {
      const error = await expectIgnored(work, kind);
      // A tracer sees only what is sent.
      if (!faultOf(error).unsent) expect(await outcomeInLog(error, system)).toBe(inLog);
    },
    async expectOutage(work, inLog = 'failure') {
      const outage = await expectOutage(work);
      expect(await outcomeInLog(outage.cause, system)).toBe(inLog);
      return outage;
    },
  };
}

/** A dependency with only a timeout. Its clock stands still, so a busy machine can't change what it decides. */
function onDefaults(options) {
  const clock = fakeClock();
  const dep = dependency('upstream', { timeout: { total: '5s' }, clock, ...options });
  onTestFinished(() => dep.close());
  return { dep, clock, fallback: vi.fn(() => 'fallback') };
}

/** Checks that 30 of these errors all reach their caller, run no fallback and leave the breaker closed. */
export async function expectIgnored(work, kind) {
  const { dep, fallback } = onDefaults();
  let error;
  for (let n = 0; n < 30; n++) {
    error = await rejection(dep.call(work, { fallback }));
    expect(faultOf(error), String(error)).toMatchObject({ kind });
  }
  expect([dep.state, fallback.mock.calls.length]).toEqual(['closed', 0]);
  return error;
}

/** Checks that failing work is answered by the fallback and opens the breaker. Gives the first cause, and the stats. */
export async function expectOutage(work, options) {
  const { dep, fallback } = onDefaults(options);
  for (let n = 0; n < 30 && dep.state === 'closed'; n++) expect(await dep.call(work, { fallback })).toBe('fallback');
  expect(dep.state).toBe('open');
  return { cause: fallback.mock.calls[0][0], stats: dep.stats() };
}

/** Checks that an upstream that throttles past 20 calls a second, and is offered 100, gets a rate limit and no trip. */
export async function expectRateLimit(throttled, options) {
  const { dep, clock } = onDefaults(options);
  let tokens = 4;
  const work = () => {
    if (tokens < 1) return throttled();
    tokens--;
    return 'ok';
  };
  for (let n = 0; n < 1000 && dep.stats().rateLimit === undefined; n++) {
    await dep.call(work).catch(() => {});
    await clock.advance(10);
    tokens = Math.min(4, tokens + 0.2);
  }
  expect(dep.stats()).toMatchObject({ trips: 0, rateLimit: expect.toSatisfy((rate) => rate < 50) });
}

/** Checks that the breaker stays open for the wait that the failures asked for. */
export async function expectWait(work, ms, options) {
  expect((await expectOutage(work, options)).stats.retryAfterMs).toBe(ms);
}
