import { isScalar, parseAllDocuments, visit } from 'yaml';
import type { ProjectFile } from './project-files.ts';
import { type Matcher, matches } from './promql.ts';
import { fail, needs, pass, type RuleResult } from './rule.ts';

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

/** The Prometheus series that show one breaker's state, as the possible values of each label. */
export type StateSeries = { readonly __name__: readonly string[] } & Readonly<Record<string, readonly string[]>>;

/** Whether some YAML holds Prometheus rules, also inside a PrometheusRule or a ConfigMap. */
export function holdsAlertRules(text: string): boolean {
  return /(?:^[ -]*|[{,] *)["']?(?:alert|record)["']?:/m.test(text) && /\bexpr["']?:/.test(text);
}

/** Reads the rules of every file that has some. */
export async function readAlertRules(files: readonly ProjectFile[]): Promise<AlertRules> {
  const ruleFiles = files.filter(({ name, text }) => !/\.(?:java|kt)$/.test(name) && holdsAlertRules(text));
  if (ruleFiles.length === 0) return { rules: [], unreadable: [] };
  // The parser builds its tables as it loads, so it is loaded only for a project that has rules.
  const { selectorsOf } = await import('./promql-parser.ts');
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
  for (const { text, path } of ruleFiles) read(text, path);
  return { rules, unreadable: [...unreadable] };
}

/** Whether any alert watches these series, itself or through a recording rule. */
export function alertsOn({ rules, unreadable }: AlertRules, series: StateSeries): RuleResult {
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
