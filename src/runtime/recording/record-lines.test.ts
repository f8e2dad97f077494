import fc from 'fast-check';
import { expect, test } from 'vitest';
import { recordLine } from './record-lines.ts';

test('any call is one line that parses to its fields', () => {
  const name = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('\ud800', 'é'.repeat(3000)));
  const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });
  const call = fc.record({
    dependency: name,
    operation: maybe(name),
    key: maybe(name),
    startedAtMs: fc.double({ min: 1.7e12, max: 1.7e12 + 5000, noNaN: true }),
    durationMs: fc.oneof(fc.double({ min: 0, max: 2e9, noNaN: true }), fc.constantFrom(0.9996, -1e-9, 12.05)),
    outcome: fc.constantFrom('success', 'failure'),
    reason: maybe(fc.constantFrom('timeout-read', 'circuit-open')),
    status: maybe(fc.integer({ min: 100, max: 599 })),
  });
  const property = fc.property(call, (given) => {
    const { startedAtMs, durationMs, ...rest } = given;
    const [line, ...others] = Buffer.from(recordLine(given, 1500.5)).toString().split('\n');
    expect(others).toEqual(['']);
    expect(JSON.parse(line)).toEqual({
      ...rest,
      v: 1,
      timestamp: new Date(startedAtMs).toISOString(),
      duration_ms: Math.round(Math.max(0, durationMs) * 1000) / 1000,
      cooldown_ms: rest.reason === 'circuit-open' ? 1500.5 : undefined,
    });
  });
  fc.assert(property, { seed: 5, numRuns: 1500 });
});
