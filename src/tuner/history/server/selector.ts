import { quote } from '../../../config/fields.ts';
import { LogError } from '../../logs/log-format.ts';

/** A series' labels. Its metric's name is under `__name__`. */
export type Labels = Readonly<Record<string, string | undefined>>;

/** One condition on a label. */
export interface Matcher {
  readonly label: string;
  readonly operator: '=' | '!=' | '=~' | '!~';
  readonly value: string;
}

/** One matcher and the comma after it. A bare value may hold commas, unless another matcher follows them. */
const MATCHER =
  /\s*"?([a-zA-Z_][\w.]*)"?\s*(=~|!~|!=|==?)\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^"']*?))\s*(?:,(?=\s*(?:"?[\w.]+"?\s*[=!]|$))|$)/sy;

/** Reads `--match`: matchers as PromQL writes them, with or without braces and quotes. */
export function parseMatchers(text: string): Matcher[] {
  const inside = text.trim().replace(/^\{(.*)\}$/s, '$1');
  const matchers: Matcher[] = [];
  MATCHER.lastIndex = 0;
  do {
    const [, label, operator, doubled, single, bare] = MATCHER.exec(inside) ?? [];
    if (label === undefined || label === '__name__') {
      const fix = 'give labels and values, such as job=shop or namespace=~"prod-.*"; --counter names a metric';
      throw new LogError(`--match is ${quote(text)}; ${fix}`);
    }
    const value = doubled?.replace(/\\(["\\])/g, '$1') ?? single ?? bare ?? '';
    matchers.push({ label, operator: (operator === '==' ? '=' : operator) as Matcher['operator'], value });
  } while (inside.slice(MATCHER.lastIndex).trim() !== '');
  return matchers;
}

/** The matcher for a label that has one of these values. */
export function oneOf(label: string, values: Iterable<string>): Matcher {
  const distinct = [...new Set(values)];
  if (distinct.length === 1) return { label, operator: '=', value: distinct[0] as string };
  const value = distinct.map((each) => each.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|');
  return { label, operator: '=~', value };
}

/** PromQL for the series of these metrics that fit all the matchers. Every value stays text, whatever it holds. */
export function selector(metrics: readonly string[] | RegExp, matchers: readonly Matcher[]): string {
  const ofName: Matcher =
    metrics instanceof RegExp
      ? { label: '__name__', operator: '=~', value: metrics.source }
      : oneOf('__name__', metrics);
  const all = [ofName, ...matchers];
  return `{${all.map(textOf).join(',')}}`;
}

/** Only a server that has labels with dots knows quotes around a label. */
function textOf({ label, operator, value }: Matcher): string {
  return `${/^[a-zA-Z_]\w*$/.test(label) ? label : JSON.stringify(label)}${operator}${JSON.stringify(value)}`;
}

/** The value of the first of these labels that a series has; empty if it has none. */
export function firstOf(labels: Labels, names: readonly string[]): string {
  for (const name of names) if (Object.hasOwn(labels, name) && labels[name]) return labels[name];
  return '';
}

/** A text that is the same for equal labels, leaving out those that `counts` refuses. */
export function keyOf(labels: Labels, counts: (name: string) => boolean = () => true): string {
  const names = Object.keys(labels).filter(counts).sort();
  return JSON.stringify(names.map((name) => [name, labels[name]]));
}
