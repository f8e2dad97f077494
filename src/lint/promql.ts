/** One condition of a selector, such as `state="open"`. */
export interface Matcher {
  readonly label: string;
  readonly operator: string;
  readonly value: string;
}

/** Whether a label's value meets a condition. */
export function matches({ operator, value: wanted }: Matcher, value: string): boolean {
  if (!operator.endsWith('~')) return (value === wanted) === (operator === '=');
  try {
    const pattern = new RegExp(`^(?:${wanted.replace('(?i)', '')})$`, wanted.includes('(?i)') ? 'is' : 's');
    return pattern.test(value) === (operator === '=~');
  } catch {
    // RE2 has forms that JavaScript lacks, and a doubt must not become a finding.
    return true;
  }
}
