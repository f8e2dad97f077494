import { readFileSync, writeFileSync } from 'node:fs';
import { build } from 'tsdown';

const entry = {
  index: 'src/index.ts',
  http: 'src/http/index.ts',
  config: 'src/config/index.ts',
  testing: 'src/testing/index.ts',
  tuner: 'src/tuner/index.ts',
  sqlite: 'src/adapters/sqlite.ts',
  postgres: 'src/adapters/postgres.ts',
  prometheus: 'src/adapters/prometheus.ts',
  otel: 'src/adapters/otel.ts',
  redis: 'src/adapters/redis.ts',
  status: 'src/status/index.ts',
};
const shared = {
  // devalue has no CommonJS build, and it writes a stored format, which must not change with a user's install.
  deps: { onlyBundle: ['devalue'] },
  config: false,
  dts: true,
  logLevel: 'warn',
  checks: { pluginTimings: false, legacyCjs: false },
};

await build({ ...shared, entry: { ...entry, cli: 'src/cli/bin.ts' }, format: 'esm' });
await build({ ...shared, entry, format: 'cjs', clean: false });

// The script and the style that go inside each report.html.
await build({
  ...shared,
  entry: { report: 'src/report/page/main.ts' },
  format: 'iife',
  platform: 'browser',
  target: 'es2022',
  deps: { alwaysBundle: ['uplot'], onlyBundle: ['uplot'] },
  banner: '/*! Includes uPlot, copyright (c) 2022 Leon Sorokin, under the MIT licence. */',
  minify: true,
  dts: false,
  clean: false,
});
const styles = ['node_modules/uplot/dist/uPlot.min.css', 'src/report/page/style.css'];
writeFileSync('dist/report.css', styles.map((path) => readFileSync(path, 'utf8')).join('\n'));
