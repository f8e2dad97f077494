import { defineConfig } from 'tsdown';

const entry = {
  index: 'src/index.ts',
  http: 'src/http/index.ts',
  config: 'src/config/index.ts',
  testing: 'src/testing/index.ts',
  tuner: 'src/tuner/index.ts',
};
const shared = { dts: true, checks: { pluginTimings: false, legacyCjs: false } };

export default defineConfig([
  { ...shared, entry: { ...entry, cli: 'src/cli/bin.ts' }, format: 'esm' },
  { ...shared, entry, format: 'cjs' },
]);
