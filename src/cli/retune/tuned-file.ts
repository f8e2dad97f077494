import type { Layout } from '../../targets/layout.ts';
import { Editor } from './editor.ts';
import { mergeSection } from './merge.ts';
import { checksum, readRecords, recordLines, type Written } from './record.ts';
import { type Leaf, Source } from './source.ts';

/** A value that tuning again leaves as the user has it. */
export interface UsersValue {
  readonly id: string;
  /** Undefined if the user took it out. */
  readonly value: unknown;
  /** `yours` is a value that `tune` has no record of writing. */
  readonly why: 'pinned' | 'placeholder' | 'edited' | 'removed' | 'yours';
}

/** Which of the user's values may be tuned after all. Pinned ones never may. */
export type Freed = 'none' | 'all' | 'never tuned';

// The comments that can be told for tune's own in a file that has no record of them.
const REASON = /^\s*# (?:measured|estimated|stated|assumed): /;
const SCORE = /^\s*# Replayed on [\w ]+, these settings lose [\w ,]+ and send [\w ,]+\.$/;

/** A configuration that `tune` shares with its user. */
export class TunedFile {
  private readonly layout: Layout;
  private readonly names: readonly string[];
  private readonly records: Map<string, Written>;
  private readonly source: Source;

  /** `text` is valid YAML, or empty for a new file. `names` are the dependencies that are being tuned. */
  constructor(text: string, layout: Layout, names: readonly string[]) {
    const { records, rest } = readRecords(text);
    this.layout = layout;
    this.names = names;
    this.records = records;
    this.source = new Source(rest);
  }

  /** Records that `tune` wrote all that `text` has for these dependencies. */
  adopt(text: string, names: readonly string[]): void {
    const source = new Source(text);
    for (const name of names) this.records.set(name, this.recordOf(source, name, []));
  }

  /** Whether `tune` has written a value with this id for a dependency. */
  hasWritten(name: string, id: string): boolean {
    return this.records.get(name)?.values.has(id) === true;
  }

  /** The values of a dependency that must stay. */
  usersValues(name: string, freed: Freed): UsersValue[] {
    const record = this.records.get(name);
    const isFree = freed === 'all' || (freed === 'never tuned' && record === undefined);
    const leaves = this.leavesOf(this.source, name);
    const present = leaves.flatMap(({ id, path, value }): UsersValue[] => {
      if (this.source.isPinned(path)) return [{ id, value, why: 'pinned' }];
      const written = record?.values.get(id);
      if (written !== undefined) return isFree || written === checksum(value) ? [] : [{ id, value, why: 'edited' }];
      return isFree && !this.layout.isAlwaysKept?.(id) ? [] : [{ id, value, why: 'yours' }];
    });
    // A dependency that is gone altogether starts afresh.
    const recorded = isFree || leaves.length === 0 ? [] : [...(record?.values.keys() ?? [])];
    const removed = recorded.filter((id) => !leaves.some((leaf) => leaf.id === id));
    return [...present, ...removed.map((id): UsersValue => ({ id, value: undefined, why: 'removed' }))];
  }

  /**
   * The file with the values and comments of `fresh`, which is what the target would write into an empty folder, and the
   * lines of its new record.
   */
  retuned(fresh: string, staying: (name: string) => readonly UsersValue[]): { body: string; record: string[] } {
    const [file, tuned] = [new Editor(this.withoutOwnComments(staying)), new Editor(fresh)];
    const records = new Map(this.records);
    for (const name of this.names) {
      const users = new Map(staying(name).map(({ id, why }) => [id, why]));
      const ownership = {
        isTunes: (id: string) => this.layout.chooses(id) && !users.has(id),
        isLeftOut: (id: string) => users.get(id) === 'removed',
      };
      for (const section of this.layout.sections(name, this.names)) mergeSection(file, tuned, section, ownership);
      records.set(name, this.recordOf(tuned.source, name, staying(name)));
    }
    const isNew = this.source.lines.every((line) => line.trim() === '');
    return { body: isNew ? fresh : file.toString(), record: recordLines(records) };
  }

  private leavesOf(source: Source, name: string): Leaf[] {
    return source.leavesIn(this.layout.sections(name, this.names)).filter(({ id }) => this.layout.chooses(id));
  }

  private recordOf(source: Source, name: string, users: readonly UsersValue[]): Written {
    const own = this.leavesOf(source, name).filter(({ id }) => !users.some((each) => each.id === id));
    const values = new Map(own.map(({ id, value }) => [id, checksum(value)]));
    // A value that is now the user's keeps its old checksum, so undoing the edit or the pin hands it back.
    for (const [id, sum] of this.records.get(name)?.values ?? [])
      if (users.some((each) => each.id === id)) values.set(id, sum);
    const comments = source.commentsIn(this.layout.sections(name, this.names));
    return { values, comments: new Set(comments.map((line) => checksum(source.lines[line]?.trim()))) };
  }

  private withoutOwnComments(staying: (name: string) => readonly UsersValue[]): string {
    const { source } = this;
    const textOf = (line: number): string => source.lines[line] ?? '';
    const own = new Set(
      this.names.flatMap((name) => {
        const comments = source.commentsIn(this.layout.sections(name, this.names));
        const recorded = this.records.get(name)?.comments;
        const isOwn = (line: number): boolean =>
          recorded?.has(checksum(textOf(line).trim())) || SCORE.test(textOf(line));
        // A reason goes with its value when that stops being the user's.
        const freed = this.leavesOf(source, name).filter(
          ({ id }) => !this.records.get(name)?.values.has(id) && !staying(name).some((each) => each.id === id),
        );
        const reasons = freed.flatMap(({ path }) => source.commentsAbove(path));
        return [...comments.filter(isOwn), ...reasons.filter((line) => REASON.test(textOf(line)))];
      }),
    );
    const isGap = (text: string, line: number): boolean => text.trim() === '' && own.has(line - 1) && own.has(line + 1);
    return source.lines.filter((text, line) => !own.has(line) && !isGap(text, line)).join('\n');
  }
}
