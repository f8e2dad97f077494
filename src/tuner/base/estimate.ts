/** The counts of a whole period. */
export interface Totals {
  readonly calls: number;
  readonly failures: number;
  readonly ignored: number;
  readonly cancelled: number;
  readonly refused: number;
  readonly startMs: number;
  readonly endMs: number;
}

/** The calls of all instances that were counted in one span of time. */
export interface Counted {
  readonly fromMs: number;
  readonly toMs: number;
  readonly calls: number;
  readonly failures: number;
}

/** What is known of a trace that was rebuilt from metrics. Its calls fit the counts, but their order and times are guesses. */
export interface Estimate {
  /** Whose metrics they are, such as `Istio`. */
  readonly metrics?: string;
  readonly scrapeMs: number;
  readonly totals: Totals;
  /** How many calls were rebuilt. Of a long or busy period, they are the incidents and a sample of the rest. */
  readonly rebuiltCalls: number;
  /** The traffic of the whole period. Set if only a part of it was rebuilt. */
  readonly counted?: readonly Counted[] | undefined;
  /** One instance's rates over the whole period. Set if only a part of it was rebuilt. */
  readonly callsPerSecond: { readonly quiet: number; readonly typical: number; readonly peak: number } | undefined;
  /** An upper estimate of the good calls that one instance had running at once. */
  readonly possibleConcurrency: number;
  /** What the metrics have of durations: buckets, the mean and the longest, only the mean, or nothing. */
  readonly durations: 'bucket' | 'max' | 'mean' | 'none';
  /** The good calls that outlasted the histogram's top bucket, and its bound. */
  readonly aboveTop: { readonly calls: number; readonly ms: number } | undefined;
  /** The lower bounds of the buckets that hold good calls, ascending. */
  readonly boundsMs: readonly number[];
  /** Durations that stand for all the calls that were sent, ascending. */
  readonly sampleMs: Float64Array;
  /** Set if the server said that its answers lacked data. */
  readonly isPartial?: boolean;
}

/** What to call the source of a profile's calls, after "the" or "this". */
export function sourceOf({ estimate }: { readonly estimate?: Estimate | undefined }): string {
  return estimate === undefined ? 'log' : 'history';
}
