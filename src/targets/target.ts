import type { AlertRules } from '../lint/alert-rules.ts';
import type { Application } from '../lint/application.ts';
import type { ProjectFile } from '../lint/project-files.ts';
import type { Rules } from '../lint/rule.ts';
import type { Trace } from '../tuner/base/trace.ts';
import type { ChosenValue } from '../tuner/chosen-values.ts';
import type { Bounds } from '../tuner/plan/bounds.ts';
import type { Engine } from '../tuner/plan/engine.ts';
import type { UntunedOptions } from '../tuner/plan/untuned.ts';
import type { Profile } from '../tuner/profile/profile.ts';
import type { Replayable } from '../tuner/replay/replayable.ts';
import type { Tuning } from '../tuner/tune.ts';
import type { Layout } from './layout.ts';

/** A dependency that has been tuned, with the code that is wanted for it. */
export interface TunedDependency {
  readonly name: string;
  /** The logged calls, if there is a log. */
  readonly trace?: Trace | undefined;
  readonly profile: Profile;
  readonly tuning: Tuning;
  readonly fallback: { readonly kind: string; readonly client: string };
  /** The values that stay as the user has them. */
  readonly usersValues?: readonly KeptSetting[];
}

/** A value that stays as the user has it, under its id in the target's `Layout`. */
export interface KeptSetting {
  readonly id: string;
  /** As it is written. Undefined if the user took it out. */
  readonly value: unknown;
}

/** One dependency's entry in a configuration. */
export interface ConfiguredEntry {
  /** Its name in that file. */
  readonly name: string;
  readonly settings: Replayable;
  /** What tuning leaves alone, as the file has it. Only Switchgear's own files give it. */
  readonly untuned?: UntunedOptions;
  /** The limits that the file puts on a self-tuning breaker or bulkhead. */
  readonly bounds?: Bounds;
  /** The assumptions made in order to replay the entry, one sentence each. */
  readonly assumptions: readonly string[];
}

/** A configuration file that has been read. */
export interface Configuration {
  readonly target: Target;
  readonly path: string;
  readonly names: readonly string[];
  /** The entry for a dependency of a log. */
  find(name: string): ConfiguredEntry | undefined;
  /** The same file, read for the lint rules. */
  application(): Promise<Application | undefined>;
  /** The values that its patch leaves alone for this entry, as they are written. */
  held?(entry: ConfiguredEntry): readonly HeldSetting[];
  /** The patch that puts settings tuned for this target into the file. Only a file that a service owns has one. */
  patch?(dependencies: readonly TunedDependency[]): ConfigPatch;
}

/** A value that a patch leaves alone. */
export interface HeldSetting extends KeptSetting {
  readonly why: 'pinned' | 'placeholder';
}

/** A change to a user's configuration file, which `git apply` and `patch -p1` take. */
export interface ConfigPatch {
  /** The unified diff, for showing, without the lines that may hold a secret. It is empty if it would have to show one. */
  readonly diff: string;
  /** The diff with all its context, in the file's own encoding, for writing as it is. It is empty if nothing changes. */
  readonly bytes: Uint8Array;
  /** Where to apply it: `.` if the file is under the working directory. */
  readonly folder: string;
  /** What it leaves alone or can't do by itself, one sentence each. */
  readonly notes: readonly string[];
}

/** One of the files that `tune` writes. */
export interface TargetFile {
  /** Its path within the folder. */
  readonly file: string;
  readonly about: string;
  readonly text: string;
  /** What the report shows of it, if the text may hold a secret. */
  readonly shown?: string;
  /** For the configuration: whether the value at these keys is a setting that is never a secret. */
  readonly isPlainSetting?: (path: readonly string[]) => boolean;
  /** The dependency that it is for, unless it is for all. */
  readonly name?: string | undefined;
  /** False for code that users edit into their own. */
  readonly holdsSettings: boolean;
}

/** What writing the files may need besides the tunings. */
export interface Writing {
  /** The options to keep beside a dependency's tuned ones. */
  kept(name: string): UntunedOptions;
  /** The configuration's other dependencies, which keep their alert rules. `fallback` is that of their code, if any. */
  readonly others: readonly { readonly name: string; readonly fallback: string | undefined }[];
  /** The value of the target's `packageFlag`, if the user gave one. */
  readonly packageName: string | undefined;
}

/** The flag of `tune` that names the package or namespace of a target's generated code. */
export interface PackageFlag {
  /** With its dashes, as the user types it. */
  readonly flag: string;
  readonly about: string;
  /** What to tell the user about a name that the language doesn't allow; `undefined` for a valid name. */
  problemWith(name: string): string | undefined;
}

/** What `discover` needs besides the files. */
export interface DiscoveryOptions {
  /** The active configuration profiles, if the user named them. */
  readonly profiles: readonly string[] | undefined;
  readonly alerts: AlertRules;
}

/** The applications that a target found in a project. */
export interface Discovered {
  readonly applications: readonly Application[];
  /** What was left unread, one sentence each. */
  readonly notes: readonly string[];
}

/** A library that settings are read, tuned and written for. */
export interface Target {
  readonly name: string;
  readonly engine: Engine;
  /** Describes the library's default settings. It completes the sentence `"defaults" is ...`. */
  readonly defaults: string;
  readonly configFile: string;
  /** Whether `configFile` may also hold a service's other settings. If so, `tune` edits only one that it began. */
  readonly sharesConfigFile: boolean;
  readonly layout: Layout;
  readonly fallbacks: readonly string[];
  readonly clients: readonly string[];
  readonly packageFlag?: PackageFlag;
  /** The client to write for, unless the user chooses. */
  usualClient(overHttp: boolean): string;
  /** Whether this file is the target's kind of configuration. */
  recognises(path: string): boolean;
  read(path: string, profiles: readonly string[] | undefined): Configuration;
  /** Finds the target's applications among a project's files, and runs its own lint rules on them. */
  discover(files: readonly ProjectFile[], options: DiscoveryOptions): Promise<Discovered>;
  /** The lint rules that only this target has. It is async so that other commands need not load them. */
  rules(): Promise<Rules<never>>;
  /** Whether a dependency's name in a log and a name in a configuration are the same to this target. */
  isSameName(logged: string, configured: string): boolean;
  /** The recommended values under this library's own names, each with its reason. */
  values(dependency: TunedDependency): ChosenValue[];
  /** The keys that `--json` gets for those values. */
  json(dependency: TunedDependency): object;
  files(dependencies: readonly TunedDependency[], writing: Writing): TargetFile[];
}
