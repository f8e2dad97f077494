// Runs Stryker on the groups that the command line names, or on all.
import { spawnSync } from 'node:child_process';
import { GROUPS } from './groups.mjs';

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(GROUPS);
for (const name of names.filter((each) => !Object.hasOwn(GROUPS, each))) {
  console.error(`There is no group '${name}'; the groups are ${Object.keys(GROUPS).join(', ')}`);
  process.exit(2);
}
for (const name of names) {
  const { status } = spawnSync('mutation/node_modules/.bin/stryker', ['run', 'mutation/stryker.config.mjs'], {
    stdio: 'inherit',
    env: { ...process.env, MUTATION_GROUP: name },
  });
  if (status !== 0) process.exitCode = 1;
}
