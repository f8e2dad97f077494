import { build } from 'tsdown';

const entry = {
  index: 'src/index.ts',
  http: 'src/http/index.ts',
  config: 'src/config/index.ts',
  testing: 'src/testing/index.ts',
  tuner: 'src/tuner/index.ts',
};
const shared = { config: false, dts: true, logLevel: 'warn', checks: { pluginTimings: false, legacyCjs: false } };

await build({ ...shared, entry: { ...entry, cli: 'src/cli/bin.ts' }, format: 'esm' });
await build({ ...shared, entry, format: 'cjs', clean: false });
