import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { program } from '../src/cli/program.ts';
import { DEFAULTS } from '../src/config/defaults.ts';
import { parseDuration } from '../src/config/duration.ts';
import { loadConfig } from '../src/config/index.ts';
import { METRICS } from '../src/config/metrics.ts';
import { httpDependency } from '../src/http/index.ts';
import { json } from './support/command.ts';
import { scratchFile } from './support/scratch.ts';

const page = (name) => readFileSync(`docs/${name}`, 'utf8');
const block = (name, language) => new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'ms').exec(page(name))[1];

function leavesOf({ properties, anyOf = [] }, path) {
  const inner = properties ?? anyOf.find((each) => each.properties)?.properties;
  return inner ? Object.entries(inner).flatMap(([key, schema]) => leavesOf(schema, [...path, key])) : [path.join('.')];
}

test('the tables of settings have every option, with its real default', () => {
  const pages = ['settings', 'timeouts', 'breaker', 'bulkhead', 'retries', 'keys'].map((name) => page(`${name}.md`));
  const rows = [...pages.join('').matchAll(/^\| `([\w.]+)` \| (?:`(\S+)`)?/gm)];
  const entry = JSON.parse(readFileSync('switchgear.schema.json', 'utf8')).properties.dependencies.additionalProperties;
  const notInHttp = leavesOf(entry, []).filter((path) => !page('http.md').includes(`\n| \`${path}\` |`));
  const listed = new Set(['origin', ...rows.map(([, path]) => path)]);
  expect(notInHttp.filter((path) => !listed.has(path))).toEqual([]);
  expect([...listed].filter((path) => !leavesOf(entry, []).includes(path))).toEqual([]);

  const optional = { breaker: { slow: { after: 1 } }, retry: {}, keys: {} };
  const options = { origin: 'http://127.0.0.1', timeout: { read: 1, total: 1 }, ...optional };
  const actual = { ...httpDependency('a', options).settings, record: { maxBytes: DEFAULTS.recordMaxBytes } };
  for (const [, path, shown] of rows.filter((row) => row[2] !== undefined)) {
    const value = path.split('.').reduce((group, key) => group[key], actual);
    expect([path, /[a-z]/.test(shown) ? parseDuration(shown) : Number(shown)]).toEqual([path, value]);
  }
});

test('the tables of cache and outbox options have the real defaults', () => {
  for (const [name, defaults, count] of [
    ['fallbacks.md', DEFAULTS.stale, 2],
    ['outbox.md', DEFAULTS.outbox, 8],
  ]) {
    const rows = [...page(name).matchAll(/^\| `([a-z][\w.]+)` \| `(\S+)` \|/gm)];
    expect(rows).toHaveLength(count);
    for (const [, path, shown] of rows) {
      const value = path.split('.').reduce((group, key) => group[key], defaults);
      expect([path, parseDuration(shown) || Number(shown) || shown]).toEqual([path, value]);
    }
  }
});

test('the docs have every metric with its labels, and every alert with its severity', () => {
  const rows = (start) =>
    [...page('metrics.md').matchAll(new RegExp(`^\\| \`(${start}\\w+)\` \\|(.*?)\\|`, 'gm'))].map(([, name, cell]) => [
      name,
      ...(cell.match(/\w+/g) ?? []),
    ]);
  expect(rows('switchgear_')).toEqual(Object.values(METRICS).map(({ name, labels }) => [name, ...labels]));
  const { rules } = parse(readFileSync('monitoring/alerts.yaml', 'utf8')).groups[0];
  expect(rows('Switchgear')).toEqual(rules.map(({ alert, labels }) => [alert, labels.severity]));
});

const flagsOf = ({ commands }) =>
  commands.flatMap((each) => [...each.options.map(({ long }) => long), ...flagsOf(each)]);

test('every flag is in the docs', () => {
  const all = readdirSync('docs').map(page).join('');
  const flags = flagsOf(program({}));
  expect(flags.filter((flag) => !new RegExp(`${flag}(?![\\w-])`).test(all))).toEqual([]);
});

test('the sample configuration and logs load', async () => {
  const { dependencies } = loadConfig(scratchFile('switchgear.yaml', block('settings.md', 'yaml')));
  expect(Object.keys(dependencies)).toEqual(['inventory', 'catalog']);
  const logs = ['json', 'csv'].map((language) => scratchFile('log', block('logs.md', language)));
  expect((await json('profile', ...logs)).dependencies).toMatchObject([{ name: 'catalog', calls: 2 }]);
});

test('every link between the pages leads to a file, and to a heading in it', () => {
  const anchorsOf = (path) =>
    [...readFileSync(path, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const links = ['README.md', ...readdirSync('docs').map((name) => `docs/${name}`)]
    .filter((from) => from.endsWith('.md'))
    .flatMap((from) =>
      [...readFileSync(from, 'utf8').matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, file, anchor]) => ({
        from,
        to: file === '' ? from : join(dirname(from), file),
        anchor,
      })),
    );
  expect(links.length).toBeGreaterThan(100);
  expect(links.filter(({ to, anchor }) => !existsSync(to) || (anchor && !anchorsOf(to).includes(anchor)))).toEqual([]);
});
