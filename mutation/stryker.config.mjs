// Run by `npm run test:mutation`, so paths count from the repository's root. This folder is not under test/, where
// vitest would run the test files that Stryker's own dependencies ship.
import { GROUPS, name } from './groups.mjs';

export default {
  mutate: GROUPS[name].mutate,
  ignorePatterns: ['/*', '!/src', '!/test/support/simulation.ts', '!/package.json', '!/mutation', '/mutation/dist'],
  testRunner: 'vitest',
  vitest: { configFile: 'mutation/vitest.config.mjs' },
  // A timeout counts as a kill, so a busy machine must not cause one.
  concurrency: 2,
  timeoutMS: 10_000,
  thresholds: { high: 95, low: 90, break: GROUPS[name].least },
  // Git and the linter skip any folder named dist.
  tempDirName: 'mutation/dist/tmp',
  reporters: ['clear-text', 'progress', 'html', 'json'],
  clearTextReporter: { reportTests: false, logTests: false },
  htmlReporter: { fileName: `mutation/dist/${name}.html` },
  jsonReporter: { fileName: `mutation/dist/${name}.json` },
};
