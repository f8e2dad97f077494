import type { Place } from './rule.ts';

const DIRECTIVE = /(?:#|\/\/)\s*switchgear-ignore(-file)?(?![\w-]):?(.*)/;
/** Lines that may stand between a comment and what it is about. */
const PREAMBLE = /^\s*(?:#|!|\/\/|\/?\*|@)/;

/** The `switchgear-ignore` comments of one file. */
export interface Silences {
  /**
   * Whether a comment silences `rule` for this line. It may be on the line, just above it, or likewise at any line that
   * this one is indented under.
   */
  covers(rule: string, line: number): boolean;
  /** Each comment's line, and the rules that it names. */
  readonly comments: readonly (Pick<Place, 'line'> & { readonly rules: readonly string[] })[];
}

/** Finds the comments that silence rules. */
export function silencesIn(text: string): Silences {
  const lines = text.split('\n');
  const comments = lines.flatMap((line, index) => {
    const [found, wholeFile, rest = ''] = DIRECTIVE.exec(line) ?? [];
    const rules = rest
      .replace(/(?:^|\s)--.*/, '')
      .split(/[\s,]+/)
      .filter(Boolean);
    return found === undefined ? [] : [{ line: index + 1, rules, isForFile: wholeFile !== undefined }];
  });
  const indentOf = (line: number): number => lines[line - 1]?.search(/\S/) ?? -1;
  const isPreamble = (line: number): boolean => PREAMBLE.test(lines[line - 1] ?? '');

  const covers = (rule: string, line: number): boolean => {
    const own = comments.filter(({ rules }) => rules.includes(rule));
    if (own.length === 0) return false;
    if (own.some(({ isForFile }) => isForFile)) return true;
    for (let at = line, indent = Number.POSITIVE_INFINITY; at > 0; at--) {
      if (at < line && (isPreamble(at) || indentOf(at) < 0 || indentOf(at) >= indent)) continue;
      indent = indentOf(at);
      let top = at;
      while (isPreamble(top - 1)) top--;
      if (own.some((comment) => comment.line >= top && comment.line <= at)) return true;
    }
    return false;
  };
  return { covers, comments };
}
