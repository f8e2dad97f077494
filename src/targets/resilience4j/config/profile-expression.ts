/** Whether an expression such as `prod & !(eu | us)` holds for these active profiles. */
export function matchesProfiles(expression: string, active: readonly string[]): boolean {
  const tokens = (expression.match(/[()&|!]|[^()&|!]+/g) ?? []).map((token) => token.trim()).filter(Boolean);
  const operand = (): boolean => {
    const token = tokens.shift() ?? '';
    if (token === '!') return !operand();
    return token === '(' ? group() : active.includes(token);
  };
  // Spring allows no mix of & and | without brackets, so there is no precedence to keep.
  const group = (): boolean => {
    let holds = operand();
    for (let token = tokens.shift(); token === '&' || token === '|'; token = tokens.shift()) {
      const next = operand();
      holds = token === '&' ? holds && next : holds || next;
    }
    return holds;
  };
  return group();
}
