// OpenTelemetry's names have dots. Most servers get them with underscores, but Prometheus 3 and VictoriaMetrics can keep them.

/** Each of these names with underscores, and as it is. */
export function spelled(...names: readonly string[]): string[] {
  return [...new Set(names.flatMap((name) => [name.replaceAll('.', '_'), name]))];
}

/** These histograms' names in each spelling that an exporter may give them, which includes adding the unit or not. */
export function timerSpellings(unit: 'seconds' | 'milliseconds', names: readonly string[]): string[][] {
  return ['_', '.'].flatMap((dot) =>
    [`_${unit}`, ''].map((suffix) => names.map((name) => name.replaceAll('.', dot) + suffix)),
  );
}
