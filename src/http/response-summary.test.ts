import { expect, test } from 'vitest';
import { ResponseSummary } from './response-summary.ts';

/** Plays what an attempt's requests did: `send` for a new request, a number for a response, or an ending. */
function summaryOf(events) {
  const summary = new ResponseSummary();
  for (const event of ['send', ...events]) {
    if (event === 'send') summary.requested();
    else if (typeof event === 'number') summary.responded(event, []);
    else summary.ended(event);
  }
  return summary;
}

test.each([
  // the events; then the verdict if the work returns, and if it throws
  [[200], 'success', 'failure'],
  [[404], 'ignored', 'ignored'],
  [[503], 'failure', 'failure'],
  [[503, 'send', 200], 'success', 'failure'],
  [['send', 503, 200], 'failure', 'failure'],
  [[200, 'send', 404], 'success', 'ignored'],
  [[200, 'broken'], 'failure', 'failure'],
  [['broken', 'send', 200], 'success', 'failure'],
  [['client-error'], 'success', 'ignored'],
])('after %j the attempt is a %s, or if its work throws a %s', (events, returned, threw) => {
  expect([true, false].map((ok) => summaryOf(events).classify(ok, undefined, undefined).verdict)).toEqual([
    returned,
    threw,
  ]);
});

test.each([
  [402, 'ignored'],
  [503, 'failure'],
  [undefined, 'failure'],
])('a later read does not make up for a write that got %s', (status, verdict) => {
  expect(summaryOf([200]).classify(true, undefined, { status }).verdict).toBe(verdict);
});
