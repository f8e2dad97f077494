import { LogError, type LogOptions, type LogText, type Reading, TABLE_OPTIONS } from '../log-format.ts';
import { isSameReading } from './last-row.ts';
import type { Row } from './row.ts';

type RowReader = (row: Row) => Reading;

const FLAGS: readonly (keyof LogOptions)[] = [
  ...TABLE_OPTIONS,
  'dependencyColumn',
  'operationColumn',
  'instanceColumn',
];
/** Most flags matter in the first row or never, so after these rows only a sample is read twice. */
const COMPARED = { firstRows: 2000, thenEvery: 100 };

/**
 * Makes a table's reader with `make`, and finds out which flags matter: it also reads the rows without each flag, until
 * one comes out differently.
 */
export function watchingFlags(
  text: LogText,
  options: LogOptions,
  make: (options: LogOptions, warn: LogText['warn']) => RowReader,
): RowReader {
  const warnings = new Set<string>();
  const read = make(options, (warning) => {
    warnings.add(warning);
    text.warn(warning);
  });
  const rivals = new Map<keyof LogOptions, RowReader>();
  for (const flag of FLAGS.filter((each) => options[each] !== undefined)) {
    try {
      // A flag that settles a doubt matters, even if the guess would have been the same.
      const warn = (warning: string): void => void (warnings.has(warning) || text.flagMattered(flag));
      rivals.set(flag, make({ ...options, [flag]: undefined }, warn));
    } catch (error) {
      if (!(error instanceof LogError)) throw error;
      text.flagMattered(flag);
    }
  }
  if (rivals.size === 0) return read;

  let rows = 0;
  return (row) => {
    const reading = read(row);
    if (rivals.size === 0) return reading;
    const isDue = ++rows <= COMPARED.firstRows || rows % COMPARED.thenEvery === 0;
    // One number such as 1,234 anywhere in the file makes --decimal matter.
    if (!isDue && !rivals.has('decimal')) return reading;
    for (const [flag, rival] of rivals) {
      if (!(isDue || flag === 'decimal') || isSameReading(reading, rival(row))) continue;
      text.flagMattered(flag);
      rivals.delete(flag);
    }
    return reading;
  };
}

/** Whether the user named columns of a log whose format is known, and so wants it read as a table. */
export function wantsTable(text: LogText, options: LogOptions): boolean {
  const named = (['timeColumn', 'durationColumn', 'statusColumn'] as const).filter(
    (flag) => options[flag] !== undefined,
  );
  for (const flag of named) text.flagMattered(flag);
  return named.length > 0;
}
