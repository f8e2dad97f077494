import { unwatchFile, watchFile } from 'node:fs';
import * as v from 'valibot';
import { changesBetween } from './changes.ts';
import { ConfigError } from './error.ts';
import { callback, group, quote } from './fields.ts';
import { refuseOnWorkerd } from './host.ts';
import type { OptionChanges } from './options.ts';
import { checkDependencies, checkOptions } from './resolve.ts';

/** What `watch` needs of a dependency. Plain and HTTP ones both fit. */
export interface Configurable {
  readonly name: string;
  readonly origin?: string;
  readonly settings: object;
  configure(changes: OptionChanges, options?: { dryRun?: boolean }): void;
}

/** The options of `watch()`. */
export interface WatchOptions {
  /** Called after a change of the file, with the names of the dependencies whose options changed. */
  onApplied?: ((names: string[]) => unknown) | undefined;
  /** Called with the reason when a change is refused. The default emits a process warning. */
  onRefused?: ((error: ConfigError) => unknown) | undefined;
}

/** A file that is being watched. It doesn't keep the process alive. */
export interface Watcher {
  /** Reads the file now, as on SIGHUP. It returns the names of the dependencies that changed, or throws a `ConfigError`. */
  reload(): string[];
  close(): void;
}

/** One reading of a configuration file. */
export interface Reading<Options = object> {
  /** Each dependency's options, with no defaults filled in. */
  readonly written: Readonly<Record<string, Options>>;
  /** Runs a check of one dependency's options, and adds the file and line to any `ConfigError` that it throws. */
  located(name: string, check: () => void): void;
}

/** Polling follows a file that is replaced or reached through a link that moves, as in a Kubernetes ConfigMap. */
const POLL_MS = 250;
/**
 * A file is read only after it has been unchanged for this long, because a half-written file may well be valid YAML.
 */
const STILL_MS = 2 * POLL_MS;

const schema = group(
  {
    onApplied: v.optional(callback('(names) => log.info(names)')),
    onRefused: v.optional(callback('(error) => log.error(error)')),
  },
  '{ onRefused }',
);

/** Watches a file, and applies each change since the reading `first` to all of these dependencies or to none. */
export function watchConfig(
  path: string,
  read: () => Reading,
  first: Reading,
  dependencies: readonly Configurable[],
  options: WatchOptions,
): Watcher {
  refuseOnWorkerd('watch()', 'call configure() with the new options instead');
  const { onApplied, onRefused = warn } = checkOptions('watch()', schema, options) as WatchOptions;
  checkDependencies('watch()', dependencies, 'configure');
  const entryOf = ({ name, origin }: Configurable, reading: Reading): object => {
    const entry = reading.written[name];
    if (entry === undefined)
      throw new ConfigError(`${path}: has no dependency ${quote(name)}, which is watched; add it`);
    return origin === undefined ? { ...entry, origin } : { origin, ...entry };
  };
  let applied = dependencies.map((dependency) => entryOf(dependency, first));

  const reload = (): string[] => {
    const reading = read();
    const entries = dependencies.map((dependency) => entryOf(dependency, reading));
    const updates = dependencies
      .map((dependency, index) => ({
        dependency,
        changes: changesBetween(applied[index] ?? {}, entries[index] ?? {}, dependency.settings),
      }))
      .filter(({ changes }) => Object.keys(changes).length > 0);
    for (const { dependency, changes } of updates) {
      reading.located(dependency.name, () => dependency.configure(changes, { dryRun: true }));
    }
    applied = entries;
    for (const { dependency, changes } of updates) dependency.configure(changes);
    return updates.map(({ dependency }) => dependency.name);
  };

  const changed = async (): Promise<unknown> => {
    let names: string[];
    try {
      names = reload();
    } catch (error) {
      return onRefused(error as ConfigError);
    }
    return names.length > 0 && onApplied?.(names);
  };
  // The timer also fires once at the start, in case the file has changed since `first` was read.
  const still = setTimeout(() => changed().catch(warn), STILL_MS).unref();
  const touched = (): unknown => still.refresh();
  watchFile(path, { persistent: false, interval: POLL_MS }, touched);
  return {
    reload,
    close(): void {
      unwatchFile(path, touched);
      clearTimeout(still);
    },
  };
}

function warn(error: unknown): void {
  const isRefusal = error instanceof ConfigError;
  const warning = isRefusal ? `The change was refused, and no setting has changed. ${error.message}` : String(error);
  process.emitWarning(warning, 'SwitchgearWarning');
}
