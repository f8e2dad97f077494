import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { scratchFolder } from './scratch.ts';

/** Has promtool check that an alert with these labels fires at some minutes and not at others, and gives its complaints. */
export function alertComplaints(rules, labels, input_series, firing, quiet) {
  const expr = `count(ALERTS{alertstate="firing",${labels}})`;
  const at = (minute, exp_samples) => ({ expr, eval_time: `${minute}m`, exp_samples });
  const promql_expr_test = [
    ...firing.map((minute) => at(minute, [{ labels: '{}', value: 1 }])),
    ...quiet.map((minute) => at(minute, [])),
  ];
  return complaints(rules, input_series, promql_expr_test);
}

/** Has promtool check that at each minute these alerts fire and no others. Each is `[labels, first minute, last minute]`. */
export function timelineComplaints(rules, input_series, minutes, alerts) {
  const promql_expr_test = Array.from({ length: minutes + 1 }, (_, minute) => ({
    expr: 'count by (alertname, scope, operation) (ALERTS{alertstate="firing"})',
    eval_time: `${minute}m`,
    exp_samples: alerts
      .filter(([, first, last]) => minute >= first && minute <= last)
      .map(([labels]) => ({ labels: `{${labels}}`, value: 1 })),
  }));
  return complaints(rules, input_series, promql_expr_test);
}

function complaints(rules, input_series, promql_expr_test) {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, 'rules.yaml'), rules);
  writeFileSync(
    join(cwd, 'test.yaml'),
    stringify({ rule_files: ['rules.yaml'], tests: [{ interval: '1m', input_series, promql_expr_test }] }),
  );
  const { status, stdout, stderr, error } = spawnSync('promtool', ['test', 'rules', 'test.yaml'], {
    cwd,
    encoding: 'utf8',
  });
  return status === 0 ? '' : `${error ?? stdout + stderr}`;
}
