/** A line of a file. */
export interface Place {
  readonly file: string;
  readonly line: number;
}

/** An error breaks the protection or the start of the service, and fails the command. A warning is a risk to weigh. */
export type Severity = 'error' | 'warning';

/** Something that a rule found wrong. */
export interface Fault {
  /** What is wrong, as a clause that starts in lower case. */
  readonly text: string;
  /** The consequence, as a clause to follow "so". */
  readonly so: string;
  readonly fix: string;
  /** Where the fault is. It defaults to the line that declares the breaker. */
  readonly at?: Place | undefined;
  /** The other lines that have a part in it. */
  readonly also?: readonly Place[] | undefined;
  /** The instance that it is about, where a rule looks at a whole file. */
  readonly instance?: string | undefined;
  /** Overrides the rule's severity. */
  readonly severity?: Severity | undefined;
  /** What could make it untrue and was not read, as a clause to follow "unless". With this, an error is only a warning. */
  readonly unless?: string | undefined;
}

/** The result of one check: passed, failed, or not checked for lack of information. */
export type RuleResult =
  | { readonly result: 'pass'; readonly text: string }
  | ({ readonly result: 'fail' } & Fault)
  | { readonly result: 'not checked'; readonly needs: string };

/** A passed check. */
export const pass = (text: string): RuleResult => ({ result: 'pass', text });

/** A failed check. */
export const fail = (fault: Fault): RuleResult => ({ result: 'fail', ...fault });

/** A check that could not be made. `what` completes the sentence "it needs ...". */
export const needs = (what: string): RuleResult => ({ result: 'not checked', needs: what });

/** A result that can't pass while `what` is lacking. A fault stands, since it has its own evidence. */
export function lacking(what: string | undefined, result: RuleResult): RuleResult {
  return what !== undefined && result.result === 'pass' ? needs(what) : result;
}

/** A known value, with the key that sets it, as the target spells that key. */
export interface Known<Value> {
  readonly value: Value;
  readonly key: string;
  /** Missing for a default. */
  readonly at?: Place | undefined;
  /** Set if it may not apply to the breaker's calls. It becomes the `unless` of a fault that rests on it. */
  readonly unless?: string | undefined;
  /** What it would take to be sure of it. A check that it would pass is then not checked. */
  readonly toConfirm?: string | undefined;
}

/** A value, or what it would take to know it. */
export type Fact<Value> = Known<Value> | { readonly needs: string };

/** Stands in for a value that the library takes care of, so that it can't be wrong. `settled` says why. */
export interface Settled {
  readonly settled: string;
}

/** Runs `judge` on a known fact. For an unknown fact, the result is "not checked", and a settled one passes. */
export function given<Value, Judged extends RuleResult | RuleResult[] = RuleResult>(
  fact: Fact<Value> | Settled,
  judge: (known: Known<Value>) => Judged,
): Judged | RuleResult {
  if ('settled' in fact) return pass(fact.settled);
  if ('needs' in fact) return needs(fact.needs);
  const judged: RuleResult | RuleResult[] = judge(fact);
  const confirmed = (result: RuleResult): RuleResult => lacking(fact.toConfirm, result);
  return Array.isArray(judged) ? (judged.map(confirmed) as Judged) : confirmed(judged);
}

/** Converts a fact's value, and keeps its key and place. */
export function mapFact<From, To>(fact: Fact<From>, convert: (value: From) => To): Fact<To> {
  return 'needs' in fact ? fact : { ...fact, value: convert(fact.value) };
}

/** A fact's value, if it is known. */
export function knownValue<Value>(fact: Fact<Value> | Settled): Value | undefined {
  return 'needs' in fact || 'settled' in fact ? undefined : fact.value;
}

/** A lint rule. `Subject` is what it checks. */
export interface Rule<Subject> {
  readonly severity: Severity;
  /** What it finds, in one sentence. */
  readonly about: string;
  check(subject: Subject): RuleResult | readonly RuleResult[];
}

/** Rules by name. */
export type Rules<Subject> = Readonly<Record<string, Rule<Subject>>>;

/** A result, with the name and severity of the rule that gave it. */
export interface NamedResult {
  readonly rule: string;
  readonly severity: Severity;
  readonly outcome: RuleResult;
}

/** Runs each rule of a list. None passes while `toConfirm` is lacking. */
export function runRules<Subject>(rules: Rules<Subject>, subject: Subject, toConfirm?: string): NamedResult[] {
  return Object.entries(rules).flatMap(([rule, { severity, check }]) =>
    [check(subject)].flat().map((outcome) => ({ rule, severity, outcome: lacking(toConfirm, outcome) })),
  );
}
