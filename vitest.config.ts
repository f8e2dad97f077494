import { defineConfig } from 'vitest/config';

/** The integration tests that a busy processor slows but can't fail. The other files in test/ run one at a time. */
const SIDE_BY_SIDE = [
  'alert-rules',
  'api',
  'clients/*-errors',
  'colour',
  'docs',
  'generated',
  'help',
  'history',
  'history-sources',
  'incident-alerts',
  'lint',
  'lint-proof',
  'lint-rules',
  'live-replay',
  'notices',
  'odd-logs',
  'outbox-crash',
  'outbox-lifetimes',
  'outbox-postgres',
  'real-logs',
  'real-proxies',
  'report',
  'resilience4j-advice',
  'resilience4j-alerts',
  'resilience4j-model',
  'resilience4j-outputs',
  'resilience4j-outputs-fallbacks',
  'resilience4j-outputs-text',
  'resilience4j-patch',
  'resilience4j-tuned',
  'roll-out',
  'spring-binding',
  'status-judgement',
  'tarball',
  'tuner-keys',
  'upgrade',
].map((name) => `test/${name}.test.ts`);

// Vitest leaves one core unused unless told, which on two cores is no parallelism at all.
const EVERY_CORE = { maxWorkers: '100%' };
const PATIENT = { testTimeout: 120_000, hookTimeout: 300_000 };

export default defineConfig({
  test: {
    projects: [
      { test: { name: 'unit', include: ['src/**/*.test.ts'], testTimeout: 30_000, ...EVERY_CORE } },
      {
        test: {
          name: 'integration-parallel',
          include: SIDE_BY_SIDE,
          sequence: { groupOrder: 1 },
          ...PATIENT,
          ...EVERY_CORE,
        },
      },
      {
        test: {
          name: 'integration',
          include: ['test/**/*.test.ts'],
          exclude: [...SIDE_BY_SIDE, '**/node_modules/**'],
          sequence: { groupOrder: 2 },
          ...PATIENT,
          // These tests use real sockets and real time, so they don't compete with each other for the processor.
          fileParallelism: false,
        },
      },
    ],
  },
});
