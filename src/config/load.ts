import { resolve } from 'node:path';
import type { GenericSchema } from 'valibot';
import type { Settings } from '../core/settings.ts';
import { isMapping, withChanges } from './changes.ts';
import { ConfigError } from './error.ts';
import { quote } from './fields.ts';
import type { HttpDependenciesOptions, HttpDependencyOptions } from './http-options.ts';
import { fileEntrySchema, HTTP_ONLY, httpSchema, manyHostsSchema } from './http-schema.ts';
import type { DependencyOptions, OptionChanges } from './options.ts';
import { checkOptions, toSettings } from './resolve.ts';
import { type Configurable, type Reading, type Watcher, type WatchOptions, watchConfig } from './watch.ts';
import { LineError, readYamlFile, type YamlFile } from './yaml-file.ts';

/** The name that `tune` writes and `loadConfig` looks for. */
export const CONFIG_FILE = 'switchgear.yaml';

/** One dependency of a configuration file: its settings with the defaults filled in, valid as options. */
export type ConfiguredDependency = Settings & Pick<DependencyOptions, 'record'> & { readonly origin?: string };

type Written = DependencyOptions & { readonly origin?: string };

/** What code may add to the file's options for HTTP. */
type HttpExtra<Options> = OptionChanges & Omit<Options, keyof DependencyOptions>;

/** A checked `switchgear.yaml`. */
export interface Config {
  /** Every dependency in the file, by name. */
  readonly dependencies: Readonly<Record<string, ConfiguredDependency>>;
  /** The options for `dependency(name, …)`. `extra` is merged into the file's options, as by `configure()`. */
  options(name: string, extra?: OptionChanges): DependencyOptions;
  /** The options for `httpDependency(name, …)`. Give the `origin` or `baseUrl` in `extra` if the file has none. */
  httpOptions(name: string, extra?: HttpExtra<HttpDependencyOptions>): HttpDependencyOptions;
  /** The options for `httpDependencies(name, …)`. */
  manyHostsOptions(name: string, extra?: HttpExtra<HttpDependenciesOptions>): HttpDependenciesOptions;
  /** Applies later changes of the file to these dependencies. If any of the changes is invalid, none is applied. */
  watch(dependencies: readonly Configurable[], options?: WatchOptions): Watcher;
}

/** Reads and checks a `switchgear.yaml`. Any fault is a `ConfigError` that names the file, the line and the fix. */
export function loadConfig(path: string = CONFIG_FILE): Config {
  const reading = readConfig(path);
  const { dependencies, written } = reading;
  const whole = resolve(path);

  // Returns the options as written, so that a default derived from another option follows it after `configure()`.
  const find = (name: string): Written => {
    const found = written[name];
    if (found !== undefined) return found;
    throw new ConfigError(`${path}: has no dependency ${quote(name)}; it has ${Object.keys(dependencies).join(', ')}`);
  };
  const merged = (name: string, extra: object, schema: GenericSchema): unknown => {
    const options = withChanges(find(name), extra);
    reading.located(name, () => checkOptions(name, schema, options));
    return options;
  };
  return {
    dependencies,
    options(name, extra = {}): DependencyOptions {
      const options = Object.entries(find(name)).filter(([option]) => !HTTP_ONLY.has(option));
      return withChanges(Object.fromEntries(options), extra) as DependencyOptions;
    },
    httpOptions: (name, extra = {}) => merged(name, extra, httpSchema) as HttpDependencyOptions,
    manyHostsOptions: (name, extra = {}) => merged(name, extra, manyHostsSchema) as HttpDependenciesOptions,
    watch: (watched, options = {}) => watchConfig(whole, () => readConfig(whole), reading, watched, options),
  };
}

function readConfig(path: string): Reading<Written> & Pick<Config, 'dependencies'> {
  const file = readYamlFile(path);
  const dependencies: Record<string, ConfiguredDependency> = Object.create(null);
  const written: Record<string, Written> = Object.create(null);
  for (const [name, options] of entriesOf(file)) {
    const entry = readEntry(file, name, options);
    dependencies[name] = entry.resolved;
    written[name] = entry.written;
  }
  return { dependencies, written, located: (name, check) => located(file, name, check) };
}

/** Checks one dependency of a file, and fills in its defaults. */
export function checkEntry(file: YamlFile, name: string, options: unknown): ConfiguredDependency {
  return readEntry(file, name, options).resolved;
}

function readEntry(
  file: YamlFile,
  name: string,
  options: unknown,
): { written: Written; resolved: ConfiguredDependency } {
  return located(file, name, () => {
    const checked = checkOptions(name, fileEntrySchema, withoutEmptyGroups(options));
    const { baseUrl, origin = baseUrl && new URL(baseUrl).origin, record } = checked;
    const resolved = { ...(origin && { origin }), ...toSettings(name, checked), ...(record && { record }) };
    return { written: checked as Written, resolved };
  });
}

/** YAML reads a group whose every line is commented out as null. */
function withoutEmptyGroups(options: unknown): unknown {
  const isEmptyGroup = ([key, value]: [string, unknown]): boolean =>
    value === null && ['breaker', 'bulkhead', 'retry', 'keys'].includes(key);
  return isMapping(options)
    ? Object.fromEntries(Object.entries(options).filter((each) => !isEmptyGroup(each)))
    : options;
}

/** The name and the unchecked options of each dependency in a file. */
export function entriesOf({ content, locate }: YamlFile): [string, unknown][] {
  const shape = "it should start with 'dependencies:', and have each dependency's name and options under that";
  if (content === null) throw new LineError(locate([]), `the file is empty; ${shape}`);
  if (!isMapping(content)) throw new LineError(locate([]), `this is no Switchgear configuration; ${shape}`);

  const unknown = Object.keys(content).find((key) => key !== 'dependencies');
  if (unknown !== undefined) throw new LineError(locate([unknown]), `${quote(unknown)} is not an option; ${shape}`);

  const entries = isMapping(content.dependencies) ? Object.entries(content.dependencies) : [];
  if (entries.length === 0) throw new LineError(locate(['dependencies']), `no dependency is named; ${shape}`);
  return entries;
}

function located<T>(file: YamlFile, name: string, check: () => T): T {
  try {
    return check();
  } catch (error) {
    // Checked by `code`, because the error may come from the other build (ESM or CommonJS), with its own class.
    const fault = error as ConfigError;
    if (fault.code !== 'INVALID_CONFIG') throw error;
    const path = ['dependencies', name, ...fault.path];
    throw new LineError(file.locate(path), fault.message, path);
  }
}
