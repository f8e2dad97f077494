import type { Fault, Place, Severity } from './rule.ts';

/** One cause of trouble in one application. Its own file and line are those of its first place. */
export interface Finding extends Place {
  readonly rule: string;
  readonly severity: Severity;
  /** The breaker's name; `null` if the finding is not about one breaker. */
  readonly instance: string | null;
  /** What is wrong, and its consequence. */
  readonly message: string;
  readonly fix: string;
  /** Every line where it shows. */
  readonly places: readonly Place[];
}

/** Words a fault. An error that something unread could disprove becomes a warning, which says what that is. */
export function findingOf(rule: string, usual: Severity, fault: Fault, at: Place, instance: string | null): Finding {
  const { text, so, fix, unless, also = [], severity = usual } = fault;
  const isDoubted = severity === 'error' && unless !== undefined;
  return {
    rule,
    severity: isDoubted ? 'warning' : severity,
    file: at.file,
    line: at.line,
    instance,
    message: sentence(`${text}, so ${so}${isDoubted ? `, unless ${unless}` : ''}`),
    fix: sentence(fix),
    places: distinctPlaces([at, ...also]),
  };
}

/** Groups findings that say the same thing, and that agree on whatever `more` gives. */
export function byCause(findings: readonly Finding[], more: (finding: Finding) => unknown): [Finding, ...Finding[]][] {
  const groups = new Map<string, [Finding, ...Finding[]]>();
  for (const finding of findings) {
    const key = JSON.stringify([finding.rule, finding.severity, finding.message, finding.fix, more(finding)]);
    const group = groups.get(key);
    if (group === undefined) groups.set(key, [finding]);
    else group.push(finding);
  }
  return [...groups.values()];
}

/** Makes one finding of those that differ only in their place. */
export function merged(findings: readonly Finding[]): Finding[] {
  return byCause(findings.toSorted(byPlace), ({ instance }) => instance).map((group) => ({
    ...group[0],
    places: distinctPlaces([...group, ...group.flatMap(({ places }) => places)]),
  }));
}

/** Each of these places once, in their order. */
export function distinctPlaces(places: readonly Place[]): Place[] {
  return [...new Map(places.map(({ file, line }) => [`${file}:${line}`, { file, line }])).values()];
}

/** Orders by file, then by line. */
export function byPlace(a: Place, b: Place): number {
  return a.file.localeCompare(b.file, 'en') || a.line - b.line;
}

/**
 * Capitalises a clause and ends it with a full stop. A first word that is a key, such as `slidingWindowSize`, keeps its
 * case.
 */
function sentence(clause: string): string {
  return `${clause.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase())}.`;
}
