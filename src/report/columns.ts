import Table from 'cli-table3';

const BORDERS =
  'top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left-mid mid mid-mid right right-mid';

/** Rows as indented, aligned columns without borders. */
export function columns(rows: readonly string[][], colAligns: ('left' | 'right')[] = []): string {
  const table = new Table({
    chars: { ...Object.fromEntries(BORDERS.split(' ').map((part) => [part, ''])), left: '  ', middle: '  ' },
    style: { 'padding-left': 0, 'padding-right': 0, head: [], border: [] },
    colAligns,
  });
  table.push(...rows);
  return table.toString().replace(/ +$/gm, '');
}
