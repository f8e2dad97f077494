/** A line of a file. */
export interface Place {
  readonly file: string;
  readonly line: number;
}

/** An error breaks the protection or the start of the service, and fails the command. A warning is a risk to weigh. */
export type Severity = 'error' | 'warning';

/** Something that a rule found wrong. */
export interface Fault {
  /** What is so, as a clause that starts in lower case. */
  readonly text: string;
  /** What follows from it, to go after "so". */
  readonly so: string;
  readonly fix: string;
  /** The instance's own line unless given. */
  readonly at?: Place | undefined;
  /** The instance that it is about, where a rule looks at a whole file. */
  readonly instance?: string | undefined;
  /** The rule's own unless given. */
  readonly severity?: Severity | undefined;
}

/** What a rule makes of one thing that it looks at. */
export type RuleResult =
  | { readonly result: 'pass'; readonly text: string }
  | ({ readonly result: 'fail' } & Fault)
  | { readonly result: 'not checked'; readonly needs: string };

/** The outcome where all is well. */
export const pass = (text: string): RuleResult => ({ result: 'pass', text });

/** The outcome for a fault. */
export const fail = (fault: Fault): RuleResult => ({ result: 'fail', ...fault });

/** The outcome where a rule can't tell, with what it would take. */
export const needs = (what: string): RuleResult => ({ result: 'not checked', needs: what });

/** A value that is known, with the key that sets it in the target's own words. */
export interface Known<Value> {
  readonly value: Value;
  readonly key: string;
  /** Missing for a default. */
  readonly at?: Place | undefined;
}

/** A value, or what it would take to know it. */
export type Fact<Value> = Known<Value> | { readonly needs: string };

/** Judges a fact if it is known. */
export function given<Value, Judged = RuleResult>(
  fact: Fact<Value>,
  judge: (known: Known<Value>) => Judged,
): Judged | RuleResult {
  return 'needs' in fact ? needs(fact.needs) : judge(fact);
}

/** A fact in other terms, from the same place. */
export function mapFact<From, To>(fact: Fact<From>, convert: (value: From) => To): Fact<To> {
  return 'needs' in fact ? fact : { ...fact, value: convert(fact.value) };
}

/** A fact's value, if it is known. */
export function knownValue<Value>(fact: Fact<Value>): Value | undefined {
  return 'needs' in fact ? undefined : fact.value;
}

/** One entry of a list of rules. */
export interface Rule<Subject> {
  readonly severity: Severity;
  /** What it finds, in one sentence. */
  readonly about: string;
  check(subject: Subject): RuleResult | readonly RuleResult[];
}

/** Rules by name. */
export type Rules<Subject> = Readonly<Record<string, Rule<Subject>>>;

/** One outcome of one rule. */
export interface NamedResult {
  readonly rule: string;
  readonly severity: Severity;
  readonly outcome: RuleResult;
}

/** Runs each rule of a list. */
export function runRules<Subject>(rules: Rules<Subject>, subject: Subject): NamedResult[] {
  return Object.entries(rules).flatMap(([rule, { severity, check }]) =>
    [check(subject)].flat().map((outcome) => ({ rule, severity, outcome })),
  );
}
