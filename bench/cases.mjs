export const CASES = {
  'success, 1 in flight': { inFlight: 1, calls: 500_000, expected: 'live' },
  'success, 100 in flight': { inFlight: 100, calls: 500_000, expected: 'live' },
  'open, answered by the fallback': { inFlight: 1, calls: 100_000, expected: 'fallback', open: true },
  'open, rejected': { inFlight: 1, calls: 100_000, expected: 'rejected', open: true },
};
