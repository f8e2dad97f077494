import { dirname, resolve } from 'node:path';
import { LineError } from '../../../config/yaml-file.ts';
import { holdsAlertRules } from '../../../lint/alert-rules.ts';
import type { ProjectFile } from '../../../lint/project-files.ts';
import { APPLICATION_FILE, type ConfigFiles, configFilesOf } from '../config/config-files.ts';
import { type Configuration, readConfiguration } from '../config/configuration.ts';
import { MODULES } from '../config/keys.ts';
import { idsOf, isUnder } from '../config/property.ts';
import { BUILD_FILE, buildOf, isWithin } from './build-files.ts';
import { guardedCalls } from './guarded-calls.ts';
import { GUARDED_CODE, type JavaReader, JavaSources } from './java-sources.ts';

// Which of a project's files belong to which application.

const CODE_FILE = /\.(?:java|kt)$/;

/** One application's configuration, and the folder of its module. */
export interface Module {
  readonly root: string;
  readonly configuration: Configuration;
  readonly isEmbedded: boolean;
  readonly code: ProjectFile[];
}

type Profiles = readonly string[] | undefined;

/** The modules that some files configure, as yet without code, and the full paths of the files that they read. */
export function modulesOf(
  files: readonly ProjectFile[],
  profiles: Profiles,
  notes: string[],
): { modules: Module[]; everRead: Set<string>; unparsable: LineError[] } {
  const unparsable: LineError[] = [];
  const modules: Module[] = [];
  for (const file of entryFiles(files)) {
    try {
      const found = configFilesOf(file.path).map((config) =>
        configure(file.isNamed ? config : { ...config, profile: undefined }, rootOf(file.path), files, profiles),
      );
      // Other tools' files, such as a chart's values or gradle.properties, use the word in their own ways.
      modules.push(
        ...found.filter(
          (each) => file.isNamed || APPLICATION_FILE.test(file.name) || hasKeys(each, Object.keys(MODULES)),
        ),
      );
    } catch (error) {
      if (!(error instanceof LineError) || file.isNamed) throw error;
      if (!APPLICATION_FILE.test(file.name) || file.text.includes('{{'))
        notes.push(`${error.message}; the file was skipped.`);
      else unparsable.push(error);
    }
  }
  const filesOf = ({ configuration: { environment } }: Module): string[] =>
    [...environment.sources, ...environment.inactive]
      .flatMap((source) => source[0]?.at.file ?? [])
      .map((each) => resolve(each));
  const read = new Map(modules.map((each) => [each, new Set(filesOf(each))]));
  const isImported = (module: Module): boolean => {
    const { file } = module.configuration.environment;
    return (
      !module.isEmbedded &&
      !/(?:^|[\\/])application[^\\/]*$/.test(file) &&
      modules.some((other) => other !== module && read.get(other)?.has(resolve(file)))
    );
  };
  const everRead = new Set([...read.values()].flatMap((each) => [...each]));
  return { modules: modules.filter((each) => !isImported(each)), everRead, unparsable };
}

/** Gives each module its code, and adds a module for guarded code that none of them configures. */
export function shareCode(
  files: readonly ProjectFile[],
  modules: Module[],
  profiles: Profiles,
  reader: JavaReader,
): void {
  for (const [root, code] of assignCode(files, modules)) {
    const first = code.find(({ text, name }) => name.endsWith('.java') && GUARDED_CODE.test(text));
    if (first === undefined) continue;
    const names = guardedCalls(new JavaSources(code, reader), { sources: [] }).map(
      ({ aspects }) => aspects.CircuitBreaker?.name ?? '',
    );
    const isOwnApplication = isApplication(code);
    const declaring = modules.filter(({ configuration }) =>
      names.some((name) => configuration.modules.circuitbreaker.instances.has(name)),
    );
    // A library's code runs in the applications that configure its breakers.
    const users = isOwnApplication
      ? declaring.filter(({ root: other }) => !buildOf(other, files) || !/src[\\/]main/.test(first.path))
      : declaring.length === 0 && modules.length === 1
        ? modules
        : declaring;
    for (const user of users) user.code.push(...code);
    if (users.length > 0) continue;
    // With no folder, the configuration counts as one that was only partly read.
    modules.push({
      ...configure(
        { file: first.path, folder: isOwnApplication ? root : undefined, read: () => [] },
        root,
        files,
        profiles,
      ),
      isEmbedded: false,
      code,
    });
  }
}

/** Whether some code starts an application, and so is no library. */
export function isApplication(code: readonly ProjectFile[]): boolean {
  return code.some(({ text }) => text.includes('@SpringBootApplication'));
}

/** The code of every module that starts no application. Any application may use it. */
export function libraryCode(files: readonly ProjectFile[]): ProjectFile[] {
  const code = files.filter(({ name }) => CODE_FILE.test(name));
  const applications = new Set(code.filter((file) => isApplication([file])).map(({ path }) => rootOf(path)));
  return code.filter(({ path }) => !applications.has(rootOf(path)));
}

function configure(config: ConfigFiles, root: string, files: readonly ProjectFile[], profiles: Profiles): Module {
  const configuration = readConfiguration(config, { profiles, maven: buildOf(root, files)?.properties });
  return { root, configuration, isEmbedded: config.folder === undefined, code: [] };
}

/** One file for each application. Spring finds the others of the same folder by their names. */
function entryFiles(files: readonly ProjectFile[]): ProjectFile[] {
  const entries = new Map<string, ProjectFile>();
  const profileOf = ({ name }: ProjectFile): string => APPLICATION_FILE.exec(name)?.[1] ?? '';
  const folderOf = ({ path }: ProjectFile): string => resolve(dirname(path)).replace(/(?<=resources)[\\/]config$/, '');
  for (const file of files.toSorted((a, b) => profileOf(a).length - profileOf(b).length)) {
    const { name, text, isNamed } = file;
    if (CODE_FILE.test(name) || BUILD_FILE.test(name)) continue;
    if (APPLICATION_FILE.test(name)) {
      const key = `${folderOf(file)} ${isNamed ? profileOf(file) : ''}`;
      if (!entries.has(key) || (profileOf(file) === '' && !/resilience4j/i.test(entries.get(key)?.text ?? '')))
        entries.set(key, file);
    } else if (
      /resilience4j(?!_)/i.test(text)
        ? isNamed || !holdsAlertRules(text) || text.includes('ConfigMap')
        : isNamed && !holdsAlertRules(text)
    )
      entries.set(file.path, file);
  }
  return [...entries.values()];
}

/** Gives each source file to the modules of its folder, and returns the rest by folder. */
function assignCode(files: readonly ProjectFile[], modules: readonly Module[]): Map<string, ProjectFile[]> {
  const rest = new Map<string, ProjectFile[]>();
  const withKeys = new Set(modules.filter((each) => hasKeys(each)));
  const onDisk = modules.filter(({ isEmbedded }) => !isEmbedded).sort((a, b) => b.root.length - a.root.length);
  for (const file of files.filter(({ name }) => CODE_FILE.test(name))) {
    const isLaidOut = /(?:^|[\\/])src[\\/]main[\\/]/.test(resolve(file.path));
    const root = isLaidOut
      ? rootOf(file.path)
      : (onDisk.find((each) => isWithin(file.path, each.root))?.root ?? rootOf(file.path));
    const owners = onDisk.filter((each) => each.root === root);
    const keyed = owners.filter((each) => withKeys.has(each));
    // A module whose own files have none of the keys gets them from another file beside them.
    for (const owner of keyed.length > 0 ? keyed : owners) owner.code.push(file);
    if (owners.length === 0) rest.set(root, [...(rest.get(root) ?? []), file]);
  }
  return rest;
}

function rootOf(path: string): string {
  return /^(.*)[\\/]src[\\/]main[\\/]/.exec(resolve(path))?.[1] ?? dirname(resolve(path));
}

/** Whether a module has any of Resilience4j's keys, or any of these parts of it, in a profile that is active or not. */
export function hasKeys({ configuration: { environment } }: Module, under: readonly string[] = ['']): boolean {
  const prefixes = under.map((module) => idsOf(`resilience4j.${module}`));
  return [...environment.sources, ...environment.inactive].some((source) =>
    source.some((each) => prefixes.some((ids) => isUnder(each, ids))),
  );
}
