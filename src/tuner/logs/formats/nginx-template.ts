import { LogError } from '../log-format.ts';

/** A line's values by the names of nginx's variables. */
export type Variables = Record<string, string>;

/** A `log_format`, ready to take lines apart. */
export interface Template {
  readonly names: readonly string[];
  /** Whether text follows the last variable, so that a line which fits has lost nothing. */
  readonly endsInText: boolean;
  /** The line's values, and under `rest` whatever follows them; `undefined` if it doesn't fit. */
  match(line: string): Variables | undefined;
}

/** Values that have spaces in them, and so don't simply end at the next one. */
const SHAPES: readonly (readonly [names: RegExp, shape: RegExp])[] = [
  [/^time_local$/, /\d\d\/\w{3}\/\d{4}:\d\d:\d\d:\d\d [+-]\d{4}/y],
  [/^request$/, /[A-Z]+ \S+ HTTP\/[\d.]+/y],
  [
    /^upstream_(?:status|addr|\w+_time|response_length|bytes_\w+)$|forwarded_for$/,
    /[\w.:/[\]-]+(?:(?:, | : )[\w.:/[\]-]+)*/y,
  ],
];
const PIECE = /'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|#.*|(;)|((?:\$\{\w+\}|[^\s;])+)/g;
const ESCAPES: Readonly<Record<string, string>> = { t: '\t', n: '\n', r: '\r' };

/** The format itself, given bare or as it stands in nginx.conf: with its directive, its name and several quoted pieces. */
export function formatOf(pasted: string): string {
  const text = pasted.trim();
  const pieces = text.replace(/^(?:log_format\s+)?(?:[\w-]+\s+)?(?:escape=\w+\s+)?(?=['"])/, '');
  const isPasted =
    text.startsWith('log_format') || pieces.startsWith("'") || (pieces.startsWith('"') && text.endsWith(';'));
  let format = isPasted ? '' : text;
  for (const [, single, double, end, bare] of isPasted ? pieces.matchAll(PIECE) : []) {
    if (end !== undefined) break;
    format += single ?? double ?? bare ?? '';
  }
  return format.replace(/\\(["'\\tnr])/g, (_, character: string) => ESCAPES[character] ?? character).trim();
}

/** Compiles a format. Each value ends where the text after it is first found, so a line is matched in one pass. */
export function compileTemplate(format: string): Template {
  const [start = '', ...parts] = format.split(/((?:\$\w+|\$\{\w+\})+)/);
  if (parts.length === 0) {
    throw new LogError('--log-format has no $variable; put it in single quotes, so that the shell leaves each $ alone');
  }
  const steps = parts.flatMap((part, index) => {
    if (index % 2 === 1) return [];
    // Variables with nothing between them, as in $uri$args, can't be told apart and make one value.
    const name = part.replace(/^\$|[{}]/g, '');
    const after = parts[index + 1] ?? '';
    return [
      { name, after, shape: after.startsWith('"') ? undefined : SHAPES.find(([names]) => names.test(name))?.[1] },
    ];
  });

  const match = (line: string): Variables | undefined => {
    if (!line.startsWith(start)) return undefined;
    const values: Variables = {};
    let from = start.length;
    for (const { name, after, shape } of steps) {
      const to = endOfValue(line, from, after, shape);
      if (to === -1) return undefined;
      values[name] = line.slice(from, to);
      from = to + after.length;
    }
    values.rest = line.slice(from);
    return values;
  };
  return { names: steps.map(({ name }) => name), endsInText: steps.at(-1)?.after !== '', match };
}

function endOfValue(line: string, from: number, after: string, shape: RegExp | undefined): number {
  if (shape !== undefined) {
    shape.lastIndex = from;
    if (shape.test(line) && line.startsWith(after, shape.lastIndex)) return shape.lastIndex;
  }
  if (after === '') return line.includes(' ', from) ? line.indexOf(' ', from) : line.length;
  let to = line.indexOf(after, from);
  // With escape=json a value's own quotes have a backslash before them.
  while (after.startsWith('"') && to > from && line[to - 1] === '\\' && line[to - 2] !== '\\')
    to = line.indexOf(after, to + 1);
  return to;
}
