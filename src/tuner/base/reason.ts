/** Why a setting has its value. */
export interface Reason {
  /** Whether the value comes from a log, from metrics, from what the user stated, or from none of them. */
  readonly basis: 'measured' | 'estimated' | 'stated' | 'assumed';
  readonly text: string;
}

/** A value with its reason. */
export interface Derived<Value> extends Reason {
  readonly value: Value;
}
