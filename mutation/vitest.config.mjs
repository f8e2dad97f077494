import { defineConfig } from 'vitest/config';
import { GROUPS, name } from './groups.mjs';

export default defineConfig({
  test: {
    // Only core's own tests may kill a mutant.
    include: GROUPS[name].include,
    setupFiles: ['mutation/no-shrinking.mjs'],
    // Stryker keeps the time: a test that vitest timed out would pass for a kill.
    testTimeout: 0,
    // core has no global state, and a worker for each file would take longer than the tests.
    isolate: false,
  },
});
