/** Why a setting has its value. */
export interface Reason {
  /** Whether it rests on the log, on what the user said, or on neither. */
  readonly basis: 'measured' | 'stated' | 'assumed';
  readonly text: string;
}

/** A value with its reason. */
export interface Derived<Value> extends Reason {
  readonly value: Value;
}
