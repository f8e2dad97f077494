// Text that must fit a screen. All of it is plain: colour is added afterwards.

/** The width that all output keeps to. */
export const COLUMNS = 100;

const graphemes = new Intl.Segmenter();
const WIDE =
  /[\p{Extended_Pictographic}\p{Regional_Indicator}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]/u;

function charactersOf(text: string): string[] {
  return /^[ -~]*$/.test(text) ? [...text] : Array.from(graphemes.segment(text), ({ segment }) => segment);
}

/** How many columns text takes on a terminal, or a few more. */
export function widthOf(text: string): number {
  return charactersOf(text).reduce((sum, each) => sum + Math.max(each.length, WIDE.test(each) ? 2 : 1), 0);
}

/** As many of the first characters as fit. */
function head(characters: readonly string[], width: number): string[] {
  let used = 0;
  const end = characters.findIndex((each) => {
    used += widthOf(each);
    return used > width;
  });
  return end === -1 ? [...characters] : characters.slice(0, end);
}

/** Text with its end cut off if it is too wide. */
export function clipped(text: string, width: number): string {
  return widthOf(text) <= width
    ? text
    : `${head(charactersOf(text), width - 1)
        .join('')
        .trimEnd()}…`;
}

/** A name with its middle cut out if it is too wide, since names that are alike differ at one end or the other. */
export function shortened(name: string, width: number): string {
  if (widthOf(name) <= width) return name;
  const characters = charactersOf(name);
  const start = head(characters, Math.ceil((width - 1) / 2)).join('');
  return `${start}…${head(characters.reverse(), width - 1 - widthOf(start))
    .reverse()
    .join('')}`;
}

/** Names cut to a width, all in the first of three ways that leaves the most of them apart. */
export function toldApart(names: readonly string[], width: number): string[] {
  const backwards = (text: string): string => charactersOf(text).reverse().join('');
  const shared = [...(names[0] ?? '')].findIndex((each, index) => names.some((name) => [...name][index] !== each));
  const ways = [
    (name: string): string => clipped(name, width),
    (name: string): string => backwards(clipped(backwards(name), width)),
    (name: string): string =>
      widthOf(name) <= width ? name : `…${shortened([...name].slice(Math.max(0, shared)).join(''), width - 1)}`,
  ].map((cut) => names.map(cut));
  return ways.reduce((best, way) => (new Set(way).size > new Set(best).size ? way : best));
}

/** Text broken at spaces into lines. If it needs more than `most`, the last is clipped. */
export function wrapped(text: string, width: number, most: number = Number.POSITIVE_INFINITY): string[] {
  const lines: string[] = [];
  let rest = text;
  while (widthOf(rest) > width && lines.length < most - 1) {
    const fitting = head(charactersOf(rest), width).join('') || rest.slice(0, 1);
    const space = rest.lastIndexOf(' ', fitting.length);
    lines.push(space > 0 ? rest.slice(0, space) : fitting);
    rest = rest.slice(space > 0 ? space + 1 : fitting.length);
  }
  return [...lines, clipped(rest, width)];
}

/** A paragraph whose lines start with `indent`, and with two more spaces after the first. */
export function paragraph(text: string, indent = '', most: number = Number.POSITIVE_INFINITY): string[] {
  const [first = '', second] = wrapped(text, COLUMNS - indent.length, Math.min(2, most));
  const rest =
    second === undefined ? [] : wrapped(text.slice(first.length).trimStart(), COLUMNS - indent.length - 2, most - 1);
  return [indent + first, ...rest.map((line) => `${indent}  ${line}`)];
}

/** Wraps the last cell of each row, so that the rows fit as `columns`. `most` gives a row's limit of lines. */
export function fitted(rows: readonly (readonly string[])[], most?: (row: number) => number): string[][] {
  const widths = (rows[0] ?? [])
    .slice(0, -1)
    .map((_, index) => Math.max(...rows.map((row) => widthOf(row[index] ?? ''))));
  const room = COLUMNS - widths.reduce((sum, width) => sum + width + 2, 2);
  return rows.map((row, index) => [...row.slice(0, -1), wrapped(row.at(-1) ?? '', room, most?.(index)).join('\n')]);
}
