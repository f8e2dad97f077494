/** A Markdown row of texts and summaries, with a dash for what was not measured. */
export const row = (cells) => `| ${cells.map((cell) => cell?.text ?? cell ?? '–').join(' | ')} |`;

/** The ratio of two summaries' medians, as a cell. */
export const ratio = (ours, theirs) => ours && theirs && (ours.median / theirs.median).toFixed(2);
