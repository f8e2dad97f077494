import { readFileSync, writeFileSync } from 'node:fs';
import { build } from 'tsdown';

const entry = {
  index: 'src/index.ts',
  http: 'src/http/index.ts',
  config: 'src/config/index.ts',
  testing: 'src/testing/index.ts',
  tuner: 'src/tuner/index.ts',
  sqlite: 'src/outbox/sqlite.ts',
  postgres: 'src/outbox/postgres.ts',
  prometheus: 'src/metrics/prometheus.ts',
  otel: 'src/metrics/otel.ts',
  redis: 'src/fleet/redis.ts',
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
const browser = { format: 'iife', platform: 'browser', target: 'es2022', minify: true, dts: false, clean: false };

// The status page's script and style go inside the module that serves them.
const [{ chunks }] = await build({ ...shared, ...browser, entry: 'src/status/page/main.ts', write: false });
const style = readFileSync('src/status/page/style.css', 'utf8').replace(/\s+/g, ' ');
const define = { STATUS_PAGE: JSON.stringify({ script: chunks[0].code.trim(), style }) };

await build({ ...shared, define, entry: { ...entry, cli: 'src/cli/bin.ts' }, format: 'esm' });
await build({ ...shared, define, entry, format: 'cjs', clean: false });

// The script and the style that go inside each report.html.
await build({
  ...shared,
  ...browser,
  entry: { report: 'src/report/page/main.ts' },
  deps: { alwaysBundle: ['uplot'], onlyBundle: ['uplot'] },
  banner: '/*! Includes uPlot, copyright (c) 2022 Leon Sorokin, under the MIT licence. */',
});
const styles = ['node_modules/uplot/dist/uPlot.min.css', 'src/report/page/style.css'];
writeFileSync('dist/report.css', styles.map((path) => readFileSync(path, 'utf8')).join('\n'));
