import { listed, quote } from '../../config/fields.ts';
import type { Verdict } from '../../core/verdict.ts';
import { statedVerdicts, usualOutcome } from './fields/statuses.ts';
import { type LogFormat, type LoggedCall, type LogOptions, TABLE_OPTIONS } from './log-format.ts';

const WATCHED: readonly (keyof LogOptions)[] = [
  ...TABLE_OPTIONS,
  'dependencyColumn',
  'operationColumn',
  'instanceColumn',
  'skipUnreadable',
];
const MAX_STATUSES_SHOWN = 12;

/** Finds the reading flags that changed nothing in any of the files, which are usually mistakes. */
export class FlagEffects {
  private readonly options: LogOptions;
  private readonly stated: ReadonlyMap<string, Verdict>;
  private readonly mattered = new Set<keyof LogOptions>();
  private readonly formats = new Set<LogFormat>();
  /** For each status of `--success` or `--failure` that occurred, whether the flag changed its meaning. */
  private readonly changed = new Map<string, boolean>();
  private readonly statuses = new Set<string>();

  constructor(options: LogOptions) {
    this.options = options;
    this.stated = statedVerdicts(options);
  }

  noteFlag(flag: keyof LogOptions): void {
    this.mattered.add(flag);
  }

  noteFormat(format: LogFormat): void {
    this.formats.add(format);
  }

  /** Notes a call's status, before `Overrides` has changed its outcome. */
  noteCall({ status, outcome, fields }: LoggedCall): void {
    if (this.stated.size === 0 || !status) return;
    if (this.statuses.size < MAX_STATUSES_SHOWN) this.statuses.add(status.slice(0, 40));
    const word = status.toLowerCase();
    const verdict = this.stated.get(word);
    if (verdict === undefined || this.changed.get(word)) return;
    // A table's reader has applied the flag already.
    this.changed.set(word, outcome !== verdict || (fields === undefined && usualOutcome(word) !== verdict));
  }

  warnings(): string[] {
    const { options } = this;
    const besideName = (['dependencyColumn', 'rename'] as const).filter(
      (flag) => options.name !== undefined && options[flag] !== undefined,
    );
    const idle = WATCHED.filter(
      (flag) => options[flag] && !this.mattered.has(flag) && !besideName.some((each) => each === flag),
    );
    return [
      ...besideName.map((flag) => `${nameOf(flag)} has no effect beside --name`),
      ...idle.map((flag) => `${nameOf(flag)} has no effect${this.whyIdle(flag)}`),
      ...(['success', 'failure'] as const).flatMap((verdict) => this.idleStatuses(verdict)),
    ];
  }

  private whyIdle(flag: keyof LogOptions): string {
    const formats = [...this.formats];
    if (!TABLE_OPTIONS.includes(flag) || formats.some(({ isTable }) => isTable))
      return ': the log is read the same without it';
    return ` on ${formats.map(({ name }) => name).join(' or ')}, where the format settles that`;
  }

  private idleStatuses(verdict: 'success' | 'failure'): string[] {
    return (this.options[verdict] ?? []).flatMap((status) => {
      const word = status.trim().toLowerCase();
      const start = `--${verdict} ${quote(status)} has no effect`;
      if (this.stated.get(word) !== verdict) return `${start}, since --success names it too`;
      const changed = this.changed.get(word);
      if (changed !== undefined) return changed ? [] : `${start}: that status is a ${verdict} already`;
      const others = this.statuses.size === 0 ? '' : `; the log has statuses such as ${listed(this.statuses)}`;
      return `${start}: no call has that status${others}`;
    });
  }
}

function nameOf(flag: string): string {
  return `--${flag.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}
