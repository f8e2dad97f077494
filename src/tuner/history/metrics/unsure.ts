import { listed } from '../../../config/fields.ts';
import { printable } from '../../../config/printable.ts';
import { LogError } from '../../logs/log-format.ts';
import { firstOf, type Labels } from '../server/selector.ts';
import type { MetricNames } from './metric-names.ts';
import type { Source } from './sources.ts';

/** One service's series of one source. */
export interface Choice {
  readonly source: Source;
  readonly names: MetricNames;
  readonly service: { readonly label: string; readonly value: string } | undefined;
  readonly series: readonly Labels[];
}

const MAX_LISTED = 30;

/** The server has several services' calls, or the same calls in several metrics. Its lines have the flags for each. */
export class Unsure extends LogError {
  readonly choices: readonly Choice[];

  constructor(server: string, choices: readonly Choice[]) {
    const lines = choices.slice(0, MAX_LISTED).map((choice) => `  ${printable(lineFor(choice, choices))}`);
    if (choices.length > MAX_LISTED) lines.push(`  and ${choices.length - MAX_LISTED} more`);
    super(
      [`${server} has ${choices.length} sets of client metrics; add the flags of the one to read:`, ...lines].join(
        '\n',
      ),
    );
    this.choices = choices;
  }
}

function lineFor({ source, names, service, series }: Choice, all: readonly Choice[]): string {
  const flags = [];
  if (all.some((other) => other.names.calls !== names.calls))
    flags.push(names.counter === undefined ? `--histogram ${names.timer}` : `--counter ${names.counter}`);
  if (service !== undefined && all.some((other) => other.service?.value !== service.value)) {
    const { label, value } = service;
    const isPlain = /^[\w./:-]+$/.test(value);
    flags.push(
      `--match ${isPlain ? `${label}=${value}` : `'${label}=${JSON.stringify(value).replaceAll("'", "'\\''")}'`}`,
    );
  }
  const called = new Set(series.map((labels) => firstOf(labels, source.dependency)).filter(Boolean));
  return `${flags.join(' ')}  # ${source.title}${called.size === 0 ? '' : `, with calls to ${listed(called)}`}`;
}
