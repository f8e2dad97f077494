import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { quote } from '../../config/fields.ts';
import { readText } from '../../config/yaml-file.ts';
import type { Configuration, Target, TunedDependency, Writing } from '../../targets/target.ts';
import type { StatedFacts } from '../../tuner/plan/plan.ts';
import type { Replayable } from '../../tuner/replay/replayable.ts';
import { type Terminal, UsageError } from '../terminal.ts';
import { choiceLines, readChoices, type WrittenChoices } from '../written-choices.ts';
import { checkLoads, type Editable, editable, isSameFile, readReplaced, unchangedCheck } from './config-in-place.ts';
import { keptBounds, keptOptions } from './kept-options.ts';
import type { Freed, UsersValue } from './tuned-file.ts';

/** The flags that bear on settings that exist already. */
export interface RetuneFlags {
  out?: string | undefined;
  force?: boolean;
  breaker?: 'auto' | 'fixed';
}

/** What a dependency's existing settings tell the tuner, and the values among them that are the user's. */
export interface Existing {
  readonly facts: Pick<StatedFacts, 'current' | 'kept' | 'bounds' | 'pinned' | 'keepsModes'>;
  readonly usersValues: readonly UsersValue[];
  /** The settings that changes are shown against. */
  readonly old: Replayable | undefined;
  /** `current` as it would be with `--force`. */
  readonly currentIfForced: Replayable | undefined;
}

/** One file's values that must stay, and the same as the tuner takes them. */
interface UsersPart {
  readonly values: readonly UsersValue[];
  readonly pinned: Record<string, unknown>;
}

/** The settings that `tune` starts from: those of `--current`, and those in the folder of `--out`. */
export class ExistingSettings {
  /** What the recommendation is compared with. */
  readonly current: Configuration | undefined;
  /** The file of `--current`, if a service owns it, so that it gets a patch and is never written. */
  readonly patched: Configuration | undefined;
  /** Where the configuration is written, if it is. */
  readonly path: string | undefined;
  /** What the code in the folder was written for. */
  readonly choices: WrittenChoices;
  private readonly target: Target;
  private readonly names: readonly string[];
  private readonly flags: RetuneFlags;
  private readonly given: Configuration | undefined;
  private readonly offered: Editable | undefined;
  private readonly replaced: Editable;
  private readonly checkUnchanged: (() => void) | undefined;

  constructor(given: Configuration | undefined, target: Target, names: readonly string[], flags: RetuneFlags) {
    const own = given?.target === target ? given : undefined;
    const inFolder = flags.out === undefined ? undefined : join(flags.out, target.configFile);
    const isGiven = inFolder !== undefined && own !== undefined && isSameFile(inFolder, own.path);
    const path = inFolder !== undefined && isServicesOwn(inFolder, target, isGiven) ? undefined : inFolder;
    this.checkUnchanged = path === undefined ? undefined : unchangedCheck(path);
    const replaced = path === undefined ? undefined : readReplaced(path, target, flags.force === true);
    const isApart = own !== undefined && !(isGiven && path !== undefined);
    this.target = target;
    this.names = names;
    this.flags = flags;
    this.given = given;
    this.path = path;
    this.current = given ?? replaced;
    this.patched = isApart && own.patch ? own : undefined;
    this.offered = isApart && !target.sharesConfigFile ? editable(own, target, names) : undefined;
    this.replaced = editable(replaced, target, names);
    this.choices = this.replaced.choices;
  }

  /** The file that the new configuration is an edited copy of. */
  get basePath(): string | undefined {
    return this.base.configuration?.path;
  }

  /** Its dependencies that aren't being tuned. */
  get others(): Writing['others'] {
    const { configuration, choices } = this.base;
    const nameInFile = (name: string): string | undefined => configuration?.find(name)?.name;
    const tuned = new Set(this.names.map(nameInFile));
    return (configuration?.names ?? [])
      .filter((name) => !tuned.has(name))
      .map((name) => [...choices.byName].find(([logged]) => nameInFile(logged) === name) ?? ([name] as const))
      .map(([name, choice]) => ({ name, fallback: choice?.kind }));
  }

  /** What exists for one dependency. Where the two files disagree, the one in the folder wins. */
  of(name: string, terminal: Terminal): Existing {
    const { force, breaker } = this.flags;
    const [offered, replaced] = [this.offered?.configuration, this.replaced.configuration];
    const parts = [
      this.heldPart(name),
      this.usersPart(name, this.offered, force ? 'all' : 'never tuned'),
      this.usersPart(name, this.replaced, force ? 'all' : 'none'),
    ];
    const pinned = Object.assign({}, ...parts.map((part) => part.pinned));
    const usersValues = [...new Map(parts.flatMap(({ values }) => values).map((each) => [each.id, each])).values()];
    if (breaker !== undefined && (pinned['breaker.mode'] ?? breaker) !== breaker) {
      const id = usersValues.find((each) => each.id.startsWith('breaker.'))?.id;
      throw new UsageError(
        `--breaker ${breaker} doesn't go with your ${id} for ${quote(name)}; leave out the flag, or add --force and take away any # pinned`,
      );
    }
    const given = this.given?.find(name)?.settings;
    const old = given ?? replaced?.find(name)?.settings;
    // The tuner is slow to tighten current timeouts. Those that were never tuned are guesses, which --force replaces.
    const areGuesses = this.replaced.file
      .usersValues(name, 'none')
      .some(({ id, why }) => id === 'timeout.total' && why === 'yours');
    const currentIfForced = areGuesses ? given : old;
    const origin = given === undefined ? this.replaced : (this.offered ?? this.replaced);
    const facts = {
      keepsModes: !force && origin?.file.hasWritten(name, 'breaker.mode'),
      current: force ? currentIfForced : old,
      kept: keptOptions(name, offered, replaced, terminal),
      bounds: keptBounds(name, offered, replaced),
      pinned: Object.keys(pinned).length > 0 ? pinned : undefined,
    };
    return { facts, usersValues, old, currentIfForced };
  }

  /** The text to write, given what the target would write into an empty folder. It throws if that isn't safe. */
  retuned(
    fresh: string,
    dependencies: readonly (TunedDependency & Pick<Existing, 'usersValues'>)[],
    packageName: string | undefined,
  ): string {
    const { target, path = target.configFile, basePath } = this;
    const staying = new Map(dependencies.map(({ name, usersValues }) => [name, usersValues]));
    const { body, record } = this.base.file.retuned(fresh, (name) => staying.get(name) ?? []);
    const byName = new Map([
      ...this.choices.byName,
      ...dependencies.map(({ name, fallback }) => [name, fallback] as const),
    ]);
    const text = [body.trimEnd(), '', ...record, ...choiceLines({ byName, packageName }, target), ''].join('\n');
    if (basePath !== undefined) checkLoads(text, path, target);
    this.checkUnchanged?.();
    return text;
  }

  private get base(): Editable {
    return this.replaced.configuration === undefined ? (this.offered ?? this.replaced) : this.replaced;
  }

  private heldPart(name: string): UsersPart {
    const entry = this.patched?.find(name);
    const held = entry && this.patched?.held?.(entry);
    if (entry === undefined || held === undefined) return { values: [], pinned: {} };
    const byId = new Map(held.map(({ id, value }) => [id, value]));
    return { values: held, pinned: this.target.layout.pinned(byId, entry.settings) };
  }

  private usersPart(name: string, from: Editable | undefined, freed: Freed): UsersPart {
    const settings = from?.configuration?.find(name)?.settings;
    if (from === undefined || settings === undefined) return { values: [], pinned: {} };
    const pinnedBy = (some: readonly UsersValue[]): Record<string, unknown> =>
      this.target.layout.pinned(new Map(some.map(({ id, value }) => [id, value])), settings);
    // The tuner can keep a default in place of a value that was taken out. One with no default comes back.
    const values = from.file
      .usersValues(name, freed)
      .filter((each) => each.why !== 'removed' || !Object.values(pinnedBy([each])).includes(undefined));
    return { values, pinned: pinnedBy(values) };
  }
}

/** Whether the file in the folder is a service's: `tune` didn't begin it, or it has gained other documents. Unless it gets a patch, that throws. */
function isServicesOwn(path: string, target: Target, getsPatch: boolean): boolean {
  if (!target.sharesConfigFile || !existsSync(path)) return false;
  const text = readText(path);
  const hasProfiles = /^[^#\s].*\n[\s\S]*^---/m.test(text);
  if (!hasProfiles && readChoices(text, target).choices.byName.size > 0) return false;
  if (getsPatch) return true;
  const fix = 'give it as --current to get a patch for it, or give --out another folder';
  throw new UsageError(`${path}: it may hold your other settings, so it was left as it is; ${fix}`);
}
