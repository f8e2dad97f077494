import { isAbsolute, relative, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { printableJson } from '../config/printable.ts';
import { byCause, distinctPlaces, type Finding } from '../lint/findings.ts';
import type { LintReport } from '../lint/lint.ts';
import type { Place, Rules } from '../lint/rule.ts';

/** The report as SARIF 2.1.0, for code scanning. Silenced findings are left out, since some viewers would show them. */
export function sarif({ findings, notChecked, notes }: LintReport, rules: Rules<never>, version: string): string {
  const ids = Object.keys(rules);
  const result = (group: readonly [Finding, ...Finding[]]): object => {
    const [{ rule, severity, message, fix }] = group;
    const instances = group.flatMap(({ instance }) => instance ?? []);
    const [first, ...others] = distinctPlaces(group.flatMap(({ places }) => places)).map(locationOf);
    return {
      ruleId: rule,
      ruleIndex: ids.indexOf(rule),
      level: severity,
      message: { text: `${instances.length > 0 ? `${instances.join(', ')}: ` : ''}${message} ${fix}` },
      locations: [first],
      ...(others.length > 0 && { relatedLocations: others.map((each, id) => ({ id, ...each })) }),
    };
  };
  const driver = {
    name: 'switchgear',
    version,
    rules: Object.entries(rules).map(([id, { severity, about }]) => ({
      id,
      shortDescription: { text: about },
      defaultConfiguration: { level: severity },
    })),
  };
  const remarks = [...notChecked.map(({ rule, needs }) => `${rule} was not checked: it needs ${needs}.`), ...notes];
  const toolExecutionNotifications = remarks.map((text) => ({ level: 'note', message: { text } }));
  return printableJson({
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver },
        invocations: [{ executionSuccessful: true, toolExecutionNotifications }],
        results: byCause(findings, ({ file, line }) => [file, line]).map(result),
      },
    ],
  });
}

function locationOf({ file, line }: Place): object {
  return { physicalLocation: { artifactLocation: { uri: uriOf(file) }, region: { startLine: line } } };
}

/** Relative to the working folder where it can be, since that is how a viewer finds the file in a repository. */
function uriOf(file: string): string {
  const path = relative('.', file);
  const parts = path.split(sep);
  return parts[0] === '..' || isAbsolute(path) ? pathToFileURL(file).href : parts.map(encodeURIComponent).join('/');
}
