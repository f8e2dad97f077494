import { parser } from '@prometheus-io/lezer-promql';
import type { Matcher } from './promql.ts';

/** The selectors that name a metric in an expression, or nothing if it is not PromQL. */
export function selectorsOf(expr: string): Matcher[][] | undefined {
  const selectors: Matcher[][] = [];
  let isValid = true;
  const text = (node: { from: number; to: number } | null): string =>
    node === null ? '' : expr.slice(node.from, node.to);
  parser.parse(expr).iterate({
    enter({ type, node }): void {
      if (type.isError) isValid = false;
      if (type.name !== 'VectorSelector') return;
      const matchers: Matcher[] = [];
      const metric = text(node.getChild('Identifier'));
      if (metric !== '') matchers.push({ label: '__name__', operator: '=', value: metric });
      for (let each = node.getChild('LabelMatchers')?.firstChild; each; each = each.nextSibling) {
        const operator = text(each.getChild('MatchOp'));
        const [first, last] = [unquoted(text(each.firstChild ?? each)), unquoted(text(each.lastChild ?? each))];
        matchers.push(
          operator === '' ? { label: '__name__', operator: '=', value: last } : { label: first, operator, value: last },
        );
      }
      if (matchers.some(({ label }) => label === '__name__')) selectors.push(matchers);
    },
  });
  return isValid ? selectors : undefined;
}

function unquoted(literal: string): string {
  if (!/^["'`]/.test(literal)) return literal;
  const inner = literal.slice(1, -1);
  if (literal.startsWith('`')) return inner;
  return inner.replace(
    /\\(?:u([\da-f]{4})|(.))/gi,
    (_, code, character) => character ?? String.fromCharCode(Number.parseInt(code, 16)),
  );
}
