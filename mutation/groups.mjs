// The self-tuning guard is tested by simulation, which is too slow to run whole for every mutant. So each part of it is
// mutated against its own tests alone. `least` is the percentage of mutants that they must detect.
const SELF_TUNING = {
  opening: { files: ['outage-detector', 'failure-runs', 'latency'], tests: ['outage-detector'], least: 70 },
  probing: { files: ['outage', 'probe-waits', 'probe-gap', 'easing'], tests: ['outage'], least: 70 },
  policy: { files: ['auto-policy', 'recent-calls'], tests: ['auto-policy', 'outage', 'outage-detector'], least: 70 },
  operations: { files: ['operations', 'breakers'], tests: ['operations', 'gate', 'rate-limiter'], least: 70 },
  rate: { files: ['rate-limiter', 'throttle-evidence', 'throttling', 'trial'], tests: ['rate-limiter'], least: 70 },
  capacity: {
    files: ['capacity', 'concurrency-limit', 'queue-forecast', 'pace', 'gate'],
    tests: ['capacity', 'gate', 'outage'],
    least: 70,
  },
};

const paths = (names, ending) => names.map((name) => `src/core/${name}${ending}`);
const selfTuningFiles = Object.values(SELF_TUNING).flatMap(({ files }) => paths(files, '.ts'));

/** By name, the files to mutate and the tests that may kill their mutants. */
export const GROUPS = {
  ...Object.fromEntries(
    Object.entries(SELF_TUNING).map(([name, { files, tests, least }]) => [
      name,
      { mutate: paths(files, '.ts'), include: paths(tests, '.test.ts'), least },
    ]),
  ),
  rest: {
    mutate: ['src/core/*.ts', '!src/core/*.test.ts', ...selfTuningFiles.map((path) => `!${path}`)],
    include: ['src/core/*.test.ts'],
    least: 80,
  },
};

/** The group that `run.mjs` has started Stryker for. */
export const name = process.env.MUTATION_GROUP;
