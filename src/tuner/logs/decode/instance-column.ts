import { quote } from '../../../config/fields.ts';
import { askedColumn, columnsNamed, parseHeading } from '../fields/columns.ts';
import type { Fields, LogOptions, LogText } from '../log-format.ts';
import { firstText } from './json-values.ts';
import { cell, type Row, type TableHead } from './row.ts';

/** The keys under which proxies, tracers and log shippers name the process that wrote an entry, the most exact first. */
const KEYS = ['k8s.pod.name', 'pod', 'pod_name', 'service.instance.id', 'instance', 'instance_id', 'host.name'];

/**
 * The same as headings, without case or punctuation. Only the words of `OWN` may stand before one, since `upstream_pod`
 * or `db.instance` is the other side's.
 */
const OWN =
  '(?:k8s|kubernetes|kube|resources?|attributes|labels|metadata|fields|tags|service|app|caller|client|source|src|cloudrole)*';
const RANKS = ['pod(?:name)?', 'pod(?:id|uid|ip)', '(?:instance|replica)(?:id|name)?', 'containerid|dyno'].map(
  (names) => new RegExp(`^${OWN}(?:${names})$`),
);
const CALLERS_HOST = /^(?:caller|source|src)host(?:name)?$/;
/** The Elastic Common Schema and OpenTelemetry keep this for the host that wrote the entry. */
const OWN_HOST = /(?:^|\.)host\.(?:host)?name$/;

/** The instance that wrote an entry of a format with known keys; empty if it doesn't say. */
export function instanceIn(fields: Fields): string {
  return firstText(fields, KEYS);
}

/** The column whose heading says that it names the caller's instance; -1 if there is none. */
export function instanceColumn({ headings, samples, where }: TableHead, options: LogOptions): number {
  if (options.instanceColumn !== undefined) return askedColumn('instance', headings, options, where);
  const names = headings.map((heading) => parseHeading(heading).name);
  const matching = (pattern: RegExp, among: readonly string[]): number[] =>
    among.flatMap((name, column) => (pattern.test(name) ? [column] : []));
  // Loggers such as pino and bunyan write their own `hostname` beside their `pid`.
  const loggers = names.includes('pid') ? columnsNamed(['hostname'], headings) : [];
  const columns = [...RANKS, CALLERS_HOST].flatMap((rank) => matching(rank, names));
  const isFilled = (column: number): boolean => samples.some((row) => cell(row, column) !== '');
  return [...columns, ...matching(OWN_HOST, headings), ...loggers].find(isFilled) ?? -1;
}

/**
 * Checks that column against the first rows' dependencies, and gives the one to use. A pod that is named after the
 * dependency is the upstream's. A `hostname` is the caller's if one host calls several dependencies.
 */
export function callersColumn(
  { headings, samples }: TableHead,
  found: number,
  dependencyOf: (row: Row) => string,
  warn: LogText['warn'],
): number {
  const column = found === -1 ? (columnsNamed(['hostname'], headings)[0] ?? -1) : found;
  const pairs = samples
    .map((row) => ({ name: cell(row, column).toLowerCase(), dependency: dependencyOf(row).toLowerCase() }))
    .filter(({ name }) => name !== '');
  const count = new Set(pairs.map(({ name }) => name)).size;
  if (pairs.length === 0 || pairs.every(({ name, dependency }) => name === dependency)) return -1;
  const isUpstreams = pairs.every(({ name, dependency }) => name.startsWith(`${dependency.split(/[.:]/, 1)[0]}-`));
  const isShared = new Set(pairs.map(({ name, dependency }) => `${name} ${dependency}`)).size > count;
  if (!isUpstreams && (found !== -1 || isShared)) return column;
  if (count > 1) {
    const heading = quote(headings[column]);
    warn(`${heading} may name the dependency's servers; if it names the callers, add --instance-column ${heading}`);
  }
  return -1;
}
