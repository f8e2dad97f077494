import { quote } from '../../config/fields.ts';
import { textOf } from './decode/json-values.ts';
import { chooseFrom } from './fields/columns.ts';
import { type Fields, LogError } from './log-format.ts';

/** If the first this many calls all lack the field, stop without reading the rest. */
const MAX_MISSES = 100_000;
const MAX_NAMES = 100;

/**
 * Reads, from one file's calls, the field that a flag such as `--dependency-column` names. Fields vary from call to
 * call, as a span's tags do, so a missing field is an error only if no call has it.
 */
export class NamedField {
  private readonly flag: string;
  private readonly wanted: string;
  private readonly path: string;
  private readonly read: (value: string) => string;
  private readonly seen = new Set<string>();
  private key: string | undefined;
  private misses = 0;

  constructor(flag: string, wanted: string, path: string, read: (value: string) => string = (value) => value) {
    this.flag = flag;
    this.wanted = wanted;
    this.path = path;
    this.read = read;
  }

  /** The field's text in one call; empty if the call lacks it. */
  textIn(fields: Fields): string {
    this.key ??= this.find(Object.keys(fields));
    return this.key === undefined ? '' : this.read(textOf(fields[this.key]));
  }

  /** Throws if there were calls, and none had the field. */
  check(): void {
    if (this.key !== undefined || this.misses === 0) return;
    const choices = chooseFrom(this.flag, [...this.seen].sort());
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
