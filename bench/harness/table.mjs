/** A Markdown row of texts and summaries, with a dash for what was not measured. */
export const row = (cells) => `| ${cells.map((cell) => cell?.text ?? cell ?? '–').join(' | ')} |`;

/** Whether a value meets `{ atMost }` or `{ atLeast }`, and if not, by how much it misses. */
export function verdict(value, { atMost, atLeast }) {
  if (value === undefined) return undefined;
  const miss = atMost === undefined ? 1 - value / atLeast : value / atMost - 1;
  return miss <= 0 ? 'met' : `missed by ${Math.ceil(miss * 100)}%`;
}

/** The cells for the ratio of two summaries, its target and the verdict. */
export function compare(ours, theirs, target, whose) {
  const ratio = ours && theirs && ours.median / theirs.median;
  const bound = target.atMost === undefined ? `at least ${target.atLeast}` : `at most ${target.atMost}`;
  return [ratio?.toFixed(2), `${bound}× ${whose}`, verdict(ratio, target)];
}
