import { parser } from '@prometheus-io/lezer-promql';
import { isScalar, parseAllDocuments, visit } from 'yaml';
import { fail, needs, type Outcome, pass } from './outcome.ts';
import type { ProjectFile } from './project-files.ts';

interface Matcher {
  readonly label: string;
  readonly operator: string;
  readonly value: string;
}

interface PrometheusRule {
  /** The metric that it records; missing for an alert. */
  readonly record: string | undefined;
  readonly selectors: readonly (readonly Matcher[])[];
}

/** The Prometheus rules of a project. */
export interface AlertRules {
  readonly rules: readonly PrometheusRule[];
  /** The files with rules that could not be parsed, such as templates. */
  readonly unreadable: readonly string[];
}

/** The series that show one breaker's changes of state: each label with the values that it has. */
export type StateSeries = { readonly __name__: readonly string[] } & Readonly<Record<string, readonly string[]>>;

/** Whether some YAML holds Prometheus rules, also inside a PrometheusRule or a ConfigMap. */
export function holdsAlertRules(text: string): boolean {
  return /(?:^[ -]*|[{,] *)["']?(?:alert|record)["']?:/m.test(text) && /\bexpr["']?:/.test(text);
}

/** Reads the rules of every file that has some. */
export function readAlertRules(files: readonly ProjectFile[]): AlertRules {
  const rules: PrometheusRule[] = [];
  const unreadable = new Set<string>();
  const read = (text: string, path: string): void => {
    for (const document of parseAllDocuments(text, { logLevel: 'silent' })) {
      if (document.errors.length > 0) unreadable.add(path);
      visit(document, {
        Map(_, map): void {
          if (!map.has('expr') || !(map.has('alert') || map.has('record'))) return;
          const expr = map.get('expr');
          const selectors = typeof expr === 'string' && !expr.includes('{{') ? selectorsOf(expr) : undefined;
          if (selectors === undefined) unreadable.add(path);
          else rules.push({ record: map.has('alert') ? undefined : String(map.get('record')), selectors });
        },
        Pair(_, { value }): void {
          if (isScalar(value) && value.type === 'BLOCK_LITERAL' && holdsAlertRules(String(value.value)))
            read(String(value.value), path);
        },
      });
    }
  };
  for (const { text, path, name } of files) if (!/\.(?:java|kt)$/.test(name) && holdsAlertRules(text)) read(text, path);
  return { rules, unreadable: [...unreadable] };
}

/** Whether any alert watches these series, itself or through a recording rule. */
export function alertsOn({ rules, unreadable }: AlertRules, series: StateSeries): Outcome {
  const names = new Set(series.__name__);
  const watches = ({ selectors }: PrometheusRule): boolean =>
    selectors.some((matchers) =>
      matchers.every((matcher) => {
        const values =
          matcher.label === '__name__'
            ? [...names]
            : Object.hasOwn(series, matcher.label)
              ? series[matcher.label]
              : undefined;
        return values?.some((value) => matches(matcher, value)) ?? true;
      }),
    );
  for (let before = 0; before < names.size; ) {
    before = names.size;
    for (const rule of rules) if (rule.record !== undefined && watches(rule)) names.add(rule.record);
  }
  const alerts = rules.filter(({ record }) => record === undefined);
  if (alerts.some(watches)) return pass('an alert rule watches its state');
  if (unreadable.length > 0) return needs(`${unreadable[0]} as plain YAML and PromQL`);
  if (alerts.length === 0) return needs('the Prometheus alert rules');
  return fail({
    text: 'no alert rule selects its state',
    so: 'it can open and stay open with nobody told',
    fix: `alert on ${series.__name__[0]} with state="open", or take the rules that \`switchgear tune --out\` writes`,
  });
}

function selectorsOf(expr: string): Matcher[][] | undefined {
  const selectors: Matcher[][] = [];
  let isValid = true;
  const text = (node: { from: number; to: number } | null): string =>
    node === null ? '' : expr.slice(node.from, node.to);
  parser.parse(expr).iterate({
    enter({ type, node }): void {
      if (type.isError) isValid = false;
      if (type.name !== 'VectorSelector') return;
      const matchers: Matcher[] = [];
      const metric = text(node.getChild('Identifier'));
      if (metric !== '') matchers.push({ label: '__name__', operator: '=', value: metric });
      for (let each = node.getChild('LabelMatchers')?.firstChild; each; each = each.nextSibling) {
        const operator = text(each.getChild('MatchOp'));
        const [first, last] = [unquoted(text(each.firstChild ?? each)), unquoted(text(each.lastChild ?? each))];
        matchers.push(
          operator === '' ? { label: '__name__', operator: '=', value: last } : { label: first, operator, value: last },
        );
      }
      if (matchers.some(({ label }) => label === '__name__')) selectors.push(matchers);
    },
  });
  return isValid ? selectors : undefined;
}

function unquoted(literal: string): string {
  if (!/^["'`]/.test(literal)) return literal;
  const inner = literal.slice(1, -1);
  if (literal.startsWith('`')) return inner;
  return inner.replace(
    /\\(?:u([\da-f]{4})|(.))/gi,
    (_, code, character) => character ?? String.fromCharCode(Number.parseInt(code, 16)),
  );
}

function matches({ operator, value: wanted }: Matcher, value: string): boolean {
  if (!operator.endsWith('~')) return (value === wanted) === (operator === '=');
  try {
    const pattern = new RegExp(`^(?:${wanted.replace('(?i)', '')})$`, wanted.includes('(?i)') ? 'is' : 's');
    return pattern.test(value) === (operator === '=~');
  } catch {
    // RE2 has forms that JavaScript lacks, and a doubt must not become a finding.
    return true;
  }
}
