/** Why a setting has its value. */
export interface Reason {
  /** Whether the value comes from the log, from what the user stated, or from neither. */
  readonly basis: 'measured' | 'stated' | 'assumed';
  readonly text: string;
}

/** A value with its reason. */
export interface Derived<Value> extends Reason {
  readonly value: Value;
}
