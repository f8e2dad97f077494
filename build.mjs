import { readFileSync, writeFileSync } from 'node:fs';
import { relative, sep } from 'node:path';
import { build } from 'tsdown';

// The source of each entry point. A key is the name of the file in dist/ that package.json points to.
const LIBRARY = {
  index: 'src/index.ts',
  http: 'src/http/index.ts',
  grpc: 'src/grpc/index.ts',
  config: 'src/config/index.ts',
  testing: 'src/testing/index.ts',
  sqlite: 'src/outbox/sqlite.ts',
  postgres: 'src/outbox/postgres.ts',
  prometheus: 'src/metrics/prometheus.ts',
  otel: 'src/metrics/otel.ts',
  redis: 'src/fleet/redis.ts',
  status: 'src/status/index.ts',
};
// What package.json's `#node-engine` leads to: on Node.js, and on the other runtimes.
const NODE_ENGINE = { 'node-engine': 'src/http/node/node-engine.ts' };
const NO_NODE_ENGINE = { 'no-node-engine': 'src/http/native/no-node-engine.ts' };
const TUNER = { tuner: 'src/tuner/index.ts' };
const COMMAND = { cli: 'src/cli/bin.ts' };

// The packages that may be copied into dist/, so that users don't install them. The build fails on any other.
// After a change here, or an update of one of them, run `npm run notices:update`.
const BUNDLED_IN_LIBRARY = [
  // devalue must stay bundled: it has no CommonJS build, and it writes a stored format, which must not change with a
  // user's install.
  'devalue',
  'fastest-levenshtein',
  'lru-cache',
];
const BUNDLED_IN_TOOLS = [
  ...BUNDLED_IN_LIBRARY,
  // Reading logs.
  ...['@streamparser/json', 'luxon', 'papaparse', 'sax'],
  // Reading a project: its files, Java and PromQL.
  ...['dot-properties', 'fdir'],
  ...['java-parser', 'chevrotain', 'chevrotain-allstar', /^@chevrotain\//, 'lodash', 'lodash-es'],
  ...['@prometheus-io/lezer-promql', /^@lezer\//],
  // The terminal.
  ...['commander', 'cli-progress', 'cli-table3', '@colors/colors'],
  ...['string-width', 'strip-ansi', 'ansi-regex', 'emoji-regex', 'is-fullwidth-code-point'],
];

// The dependencies and peers that are CommonJS, and so `require` Node's own modules.
const COMMONJS = ['undici', 'yaml', 'pg', 'ioredis', 'prom-client', 'better-sqlite3'];

/** Has each ESM file that imports one of those packages first import the file that lets it start in a user's bundle. */
const requireBuiltins = {
  name: 'require-builtins',
  renderChunk: (code, { imports }) =>
    imports.some((name) => COMMONJS.includes(name))
      ? code.replace(/^import /m, 'import "./require-builtins.mjs";\nimport ')
      : null,
};

/** Leaves it to the user's runtime or bundler whether the engine for Node.js, and with it undici, is loaded. */
const engineByCondition = {
  name: 'engine-by-condition',
  resolveId: (source, importer) =>
    source === './node/node-engine.ts' && importer.endsWith('choose-engine.ts')
      ? { id: '#node-engine', external: true }
      : null,
};

/** The source files inside each built file. The notices and the tests of the package are based on this. */
const sources = {};

/** Runs one build, notes its sources, and gives its chunks. */
async function bundle({ mayBundle, ...options }) {
  const [{ chunks }] = await build({
    deps: { onlyBundle: mayBundle },
    config: false,
    clean: false,
    dts: false,
    logLevel: 'warn',
    checks: { pluginTimings: false, legacyCjs: false },
    ...options,
  });
  for (const { fileName, moduleIds = [] } of chunks) {
    sources[fileName] = moduleIds.map((id) => relative('.', id).replaceAll(sep, '/'));
  }
  return chunks;
}

const browser = { format: 'iife', platform: 'browser', target: 'es2022', minify: true };

// The status page's script and style go inside the module that serves them.
const [page] = await bundle({ ...browser, entry: 'src/status/page/main.ts', mayBundle: [], write: false });
const style = readFileSync('src/status/page/style.css', 'utf8').replace(/\s+/g, ' ');
const define = { STATUS_PAGE: JSON.stringify({ script: page.code.trim(), style }) };

const library = { define, mayBundle: BUNDLED_IN_LIBRARY };
const tools = { define, mayBundle: BUNDLED_IN_TOOLS };

// ESM is built in two parts. The tools bundle CommonJS packages, for which the bundler adds a helper that calls
// `createRequire(import.meta.url)`. In a single build the main entry would import that helper, which throws on workerd.
await bundle({
  ...library,
  entry: { ...LIBRARY, ...NODE_ENGINE, ...NO_NODE_ENGINE },
  format: 'esm',
  plugins: [requireBuiltins, engineByCondition],
  clean: true,
});
await bundle({ ...tools, entry: { ...TUNER, ...COMMAND }, format: 'esm', plugins: [requireBuiltins] });
// Its `require` is for the user's bundler to replace.
await bundle({
  ...library,
  entry: 'src/runtime/platform/require-builtins.ts',
  format: 'esm',
  outputOptions: { polyfillRequire: false },
});
// The declarations are built in one part, so that the library and the tuner share their types.
await bundle({ ...tools, entry: { ...LIBRARY, ...TUNER }, format: 'esm', dts: { emitDtsOnly: true } });
await bundle({
  ...tools,
  entry: { ...LIBRARY, ...TUNER, ...NODE_ENGINE },
  format: 'cjs',
  dts: { entry: Object.values({ ...LIBRARY, ...TUNER }) },
  plugins: [engineByCondition],
});

// The script and the style that go inside each report.html.
await bundle({
  ...browser,
  entry: { report: 'src/report/page/main.ts' },
  mayBundle: ['uplot'],
  banner: '/*! Includes uPlot, copyright (c) 2022 Leon Sorokin, under the MIT licence. */',
});
const styles = ['node_modules/uplot/dist/uPlot.min.css', 'src/report/page/style.css'];
writeFileSync('dist/report.css', styles.map((path) => readFileSync(path, 'utf8')).join('\n'));

writeFileSync('dist/sources.json', `${JSON.stringify(sources, null, 2)}\n`);
