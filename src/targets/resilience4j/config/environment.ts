import { dirname, join, resolve } from 'node:path';
import { quote } from '../../../config/fields.ts';
import type { Place } from '../../../lint/rule.ts';
import { type ConfigFiles, isFile, readSources } from './config-files.ts';
import { resolveText, type Scope } from './placeholders.ts';
import { matchesProfiles } from './profile-expression.ts';
import { findList, idsOf, isUnder, type PropertySource } from './property.ts';

const ON_PROFILE = 'spring.config.activate.on-profile';
const ON_PLATFORM = 'spring.config.activate.on-cloud-platform';
/** What `on-profile` was called before Spring Boot 2.4. */
const OLD_ON_PROFILE = 'spring.profiles';

/** What the user or the build adds to the files. */
export interface EnvironmentOptions {
  /** In place of `spring.profiles.active`. */
  readonly profiles?: readonly string[] | undefined;
  readonly maven?: Scope['maven'];
}

/** The properties that one application starts with. */
export interface Environment extends Scope {
  readonly file: string;
  readonly profiles: readonly string[];
  /** The documents that the profiles leave out. */
  readonly inactive: readonly PropertySource[];
  /** Set where properties also come from somewhere that was not read. */
  readonly isPartial: boolean;
  /** Something unknown that may replace any of its values, as a noun phrase. */
  readonly overriddenBy: string | undefined;
  /** Whether the user said which profiles it runs with. */
  readonly isProfileChosen: boolean;
  /** What was left unread, one sentence each. */
  readonly notes: readonly string[];
}

/** Orders an application's documents as Spring Boot does, with its profiles and imports. */
export function loadEnvironment(
  files: ConfigFiles,
  { profiles: asked = [], maven }: EnvironmentOptions = {},
): Environment {
  const notes = new Set<string>();
  let isPartial = files.folder === undefined;
  let overriddenBy: string | undefined;
  const where = ({ file, line }: Place): string => `${file}:${line}`;
  const list = (sources: readonly PropertySource[], name: string): { text: string; at: Place }[] =>
    findList(sources, idsOf(name)).flatMap(({ text, at }) => {
      const resolved = resolveText(text, { sources, maven });
      if ('text' in resolved)
        return resolved.text.split(',').flatMap((each) => (each.trim() ? [{ text: each.trim(), at }] : []));
      notes.add(`${where(at)}: ${name} was left out, since it needs ${resolved.needs}.`);
      overriddenBy ??=
        name === 'spring.config.import' ? 'the configuration that it imports' : 'the profile that it runs with';
      return [];
    });
  const texts = (sources: readonly PropertySource[], name: string): string[] =>
    list(sources, name).map(({ text }) => text);

  const inactive = new Set<PropertySource>();
  const isActive = (source: PropertySource, active: readonly string[] | undefined): boolean => {
    const conditions = [ON_PROFILE, OLD_ON_PROFILE].filter((name) =>
      findList([source], idsOf(name)).some(({ text }) => text),
    );
    const holds = (name: string): boolean =>
      active !== undefined && texts([source], name).some((each) => matchesProfiles(each, active));
    const result = conditions.every(holds) && texts([source], ON_PLATFORM).every((each) => /^none$/i.test(each));
    if (!result && active !== undefined) inactive.add(source);
    return result;
  };

  // An import overrides the document that names it, and each file is read once.
  const expand = (
    sources: readonly PropertySource[],
    active: readonly string[] | undefined,
    seen: Set<string>,
  ): PropertySource[] =>
    sources
      .filter((source) => isActive(source, active))
      .flatMap((source) => {
        const paths = list([source], 'spring.config.import').flatMap(({ text, at }) => {
          const path = importedPath(text, at, files.folder);
          if (path !== undefined) return [path];
          if (!/^optional:(?:file:|classpath:|[^:]*$)/.test(text)) {
            isPartial = true;
            overriddenBy = 'the configuration that it imports';
            notes.add(`${at.file}: an import was not read, and may override these values.`);
          }
          return [];
        });
        const variants = (active ?? []).flatMap((profile) =>
          paths.map((path) => path.replace(/\.\w+$/, (end) => `-${profile}${end}`)),
        );
        const fresh = [...paths, ...variants.filter(isFile)].filter(
          (path) => !seen.has(resolve(path)) && seen.add(resolve(path)),
        );
        return [source, ...expand(fresh.flatMap(readSources), active, seen)];
      });

  const main = files.read();
  const early = expand(main, undefined, new Set([resolve(files.file)])).reverse();
  const named = [...asked, ...(files.profile === undefined || asked.includes(files.profile) ? [] : [files.profile])];
  const chosen = [
    ...early.flatMap((source) => texts([source], 'spring.profiles.include')),
    ...(named.length > 0 ? named : texts(early, 'spring.profiles.active')),
  ];
  const defaults = texts(early, 'spring.profiles.default');
  const profiles = new Set<string>();
  const activate = (profile: string): void => {
    if (profiles.has(profile)) return;
    profiles.add(profile);
    for (const member of texts(early, `spring.profiles.group.${profile}`)) activate(member);
  };
  for (const profile of chosen.length > 0 ? chosen : defaults.length > 0 ? defaults : ['default']) activate(profile);

  const active = [...profiles];
  const all = [...main, ...active.flatMap((profile) => files.read(profile))];
  const sources = expand(all, active, new Set([resolve(files.file)])).reverse();
  const conditions = all.flatMap((source) => [ON_PROFILE, OLD_ON_PROFILE].flatMap((name) => texts([source], name)));
  const mentioned = new Set(conditions.flatMap((each) => each.split(/[\s()&|!]+/)));
  for (const profile of asked) {
    const isUsed =
      mentioned.has(profile) ||
      files.read(profile).length > 0 ||
      texts(early, `spring.profiles.group.${profile}`).length > 0;
    if (!isUsed)
      notes.add(`${files.file}: no file or document is for the profile ${quote(profile)}; check its spelling.`);
  }
  for (const source of inactive) {
    const first = source.find((property) => isUnder(property, ['resilience4j']));
    if (first)
      notes.add(
        `${where(first.at)}: these settings are for another profile or platform; choose a profile with --profile.`,
      );
  }
  return {
    file: files.file,
    sources,
    maven,
    profiles: active,
    inactive: [...inactive],
    isPartial,
    overriddenBy,
    isProfileChosen: named.length > 0,
    notes: [...notes],
  };
}

/** Only a file of the project is followed: never a server, an absolute path or a file of secrets such as `.env`. */
function importedPath(location: string, from: Place, classpath: string | undefined): string | undefined {
  const [, prefix, name] =
    /^(?:optional:)?(classpath:\/?|file:)?([^:/][^:]*\.(?:ya?ml|properties))$/.exec(location) ?? [];
  if (classpath === undefined || name === undefined) return undefined;
  const module = classpath.replace(/src[\\/]main[\\/]resources$/, '');
  const path = join(prefix === undefined ? dirname(from.file) : prefix === 'file:' ? module : classpath, name);
  return isFile(path) ? path : undefined;
}
