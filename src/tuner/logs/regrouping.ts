import { quote } from '../../config/fields.ts';
import { textOf } from './decode/json-values.ts';
import { chooseFrom } from './fields/columns.ts';
import { namerOf } from './fields/names.ts';
import { type Fields, LogError } from './log-format.ts';

/** If the first this many calls all lack the field, stop without reading the rest. */
const MAX_MISSES = 100_000;
const MAX_NAMES = 100;

/**
 * Names one file's calls by the field that `--dependency-column` gives. Fields vary from call to call, as a span's tags
 * do, so a missing field is an error only if no call has it.
 */
export class Regrouping {
  private readonly wanted: string;
  private readonly path: string;
  private readonly name: (value: string) => string;
  private readonly seen = new Set<string>();
  private key: string | undefined;
  private misses = 0;

  constructor(wanted: string, path: string) {
    this.wanted = wanted;
    this.path = path;
    this.name = namerOf(wanted, path);
  }

  /** The call's dependency; empty if it lacks the field. */
  nameOf(fields: Fields): string {
    this.key ??= this.find(Object.keys(fields));
    return this.key === undefined ? '' : this.name(textOf(fields[this.key]));
  }

  /** Throws if there were calls, and none had the field. */
  check(): void {
    if (this.key !== undefined || this.misses === 0) return;
    const choices = chooseFrom('--dependency-column', [...this.seen].sort());
    throw new LogError(`${this.path}: there is no field ${quote(this.wanted)}; ${choices}`);
  }

  private find(keys: readonly string[]): string | undefined {
    const wanted = this.wanted.trim().replace(/^\$/, '').toLowerCase();
    const key = keys.find((each) => each.toLowerCase() === wanted);
    if (key !== undefined) return key;
    for (const each of keys) if (this.seen.size < MAX_NAMES) this.seen.add(each);
    if (++this.misses === MAX_MISSES) this.check();
    return undefined;
  }
}
