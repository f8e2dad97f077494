import { ConfigError } from '../config/error.ts';
import { quote } from '../config/fields.ts';
import { checkOriginals } from '../runtime/guard/originals.ts';
import type { Meter, Observable } from './meter.ts';

/** The options that both exporters take. */
export interface ExporterOptions {
  /**
   * How many of each dependency's keys may become labels. The first keys that a scrape finds open or half-open get
   * them. The default is none.
   */
  keyLabels?: number | undefined;
}

/** Validates an exporter's dependencies and options. `destination` names the option that says where to export. */
export function checkExport<Options extends ExporterOptions>(
  exporter: string,
  dependencies: readonly Observable[],
  options: Options,
  destination: keyof Options & string,
): void {
  checkOriginals(exporter, dependencies);
  // Catches `registry` passed in place of `{ registry }`, which would be ignored, so that nothing is scraped.
  const unknown = Object.keys(options).find((option) => option !== destination && option !== 'keyLabels');
  if (unknown !== undefined) {
    throw new ConfigError(
      `${exporter}: there is no option ${quote(unknown)}, only keyLabels and ${destination}; give it as { ${destination} }`,
    );
  }
  const { keyLabels = 0 } = options;
  if (!Number.isInteger(keyLabels) || keyLabels < 0) {
    throw new ConfigError(
      `${exporter}: keyLabels is ${quote(keyLabels)}; give the most keys that may become labels, such as 20`,
      ['keyLabels'],
    );
  }
}

/** Throws unless these dependencies' names are all new to an exporter. */
export function checkNames(exporter: string, dependencies: readonly Observable[], exported: Iterable<Meter>): void {
  const names = [...[...exported].map(({ dependency }) => dependency), ...dependencies].map(({ name }) => name);
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice === undefined) return;
  throw new ConfigError(`${exporter}: ${twice} would be exported twice; rename one, or stop the earlier export first`);
}
