import { Document } from 'yaml';
import { yamlText } from './user-text.ts';

/** A Prometheus alert, whose expression is written with a target's way of naming series. */
export interface Alert<Series> {
  readonly alert: string;
  readonly severity: 'warning' | 'critical';
  readonly for?: string;
  readonly summary: string;
  readonly action: string;
  expr(series: Series): string;
}

/** A Prometheus rule file with one group. `needs` names the metrics that it reads. */
export function ruleFile<Series>(
  group: string,
  needs: string,
  alerts: readonly Alert<Series>[],
  series: Series,
): string {
  const rules = alerts.map((rule) => ({
    alert: rule.alert,
    expr: rule.expr(series),
    for: rule.for,
    labels: { severity: rule.severity },
    annotations: { summary: rule.summary, description: rule.action },
  }));
  const document = new Document({ groups: [{ name: group, rules }] });
  document.commentBefore = ` Add this file to rule_files in prometheus.yml. It needs ${needs}, scraped every minute or more often.`;
  return yamlText(document);
}
