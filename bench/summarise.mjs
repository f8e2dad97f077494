/** The median of some samples, and that with their range as text. */
export function summarise(samples) {
  const sorted = samples.map(Math.round).sort((a, b) => a - b);
  const median = sorted[sorted.length >> 1];
  return { median, text: `${median} (${sorted[0]} to ${sorted.at(-1)})` };
}
