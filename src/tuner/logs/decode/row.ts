/** A row's cells, in the order of the headings. */
export type Row = readonly (string | undefined)[];

/** The start of a log that has named columns. */
export interface TableHead {
  /** `file:line` of the headings. */
  readonly where: string;
  readonly headings: readonly string[];
  /** The first rows, which show how numbers and dates are spelt. */
  readonly samples: readonly Row[];
  /** Whether the separator is a semicolon, as in countries that write a decimal comma. */
  readonly commaCountry: boolean;
  /** The index of an extra column for `dependency`, for JSON rows in which that key first appears after the sample. */
  readonly lateDependency?: number;
}

/** A cell's text without the space around it. */
export function cell(row: Row, column: number): string {
  return column < 0 ? '' : (row[column]?.trim() ?? '');
}
