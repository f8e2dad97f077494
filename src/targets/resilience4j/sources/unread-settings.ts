import { basename, dirname, resolve } from 'node:path';
import type { ProjectFile } from '../../../lint/project-files.ts';
import type { Refusal } from '../config/binding.ts';
import { APPLICATION_FILE } from '../config/config-files.ts';
import type { Build } from './build-files.ts';
import type { JavaSources } from './java-sources.ts';
import { hasKeys, isApplication, type Module } from './modules.ts';

/** Where else an application may get settings from. Each is named as a noun phrase. */
export interface UnreadSettings {
  /** Something that outranks its files, such as a config server. */
  readonly above: string | undefined;
  /** Something that may set what its files leave out, such as a company's starter. */
  readonly below: string | undefined;
  /** Another file or profile of the project that has this config. */
  defining(config: NonNullable<Refusal['missingConfig']>): string | undefined;
}

const CONFIG_CLIENT =
  /cloudstarterconfig|cloudconfigclient|(?:nacos|consul|zookeeper|kubernetes\w*)config|apolloclient/;

/** Looks around a module for signs of settings that were not read as its own. */
export function unreadSettings(
  module: Module,
  sources: JavaSources,
  build: Build | undefined,
  project: { readonly modules: readonly Module[]; readonly files: readonly ProjectFile[] },
): UnreadSettings {
  const { environment } = module.configuration;
  const folder = resolve(dirname(environment.file));
  const beside = project.files.filter(({ path }) => resolve(dirname(path)) === folder);
  const others = project.modules.filter((other) => other !== module && hasKeys(other));
  const fileOf = (other: Module | undefined): string | undefined => other?.configuration.environment.file;

  const hasServer =
    beside.some(({ name, text }) => name.startsWith('bootstrap.') && /\bcloud\b.*\bconfig\b/s.test(text)) ||
    build?.dependencies.some((each) => CONFIG_CLIENT.test(each));
  // A config server's folder may have any name, and gives each service its application file too.
  const common = APPLICATION_FILE.test(basename(environment.file))
    ? undefined
    : others
        .map(fileOf)
        .find((file = '') => APPLICATION_FILE.test(basename(file)) && resolve(dirname(file)) === folder);
  const library = build?.hidden && others.find(({ code }) => code.length > 0 && !isApplication(code));
  const loader = sources.withLibraries().find(({ text }) => /@PropertySources?\b|EnvironmentPostProcessor/.test(text));
  return {
    above: environment.overriddenBy ?? (hasServer ? 'its config server' : undefined),
    below: [
      environment.isPartial && 'the rest of its configuration',
      common,
      library && fileOf(library),
      loader && `what ${loader.name} loads`,
      build?.parent && `a starter from the parent POM ${build.parent}`,
    ].find((each): each is string => typeof each === 'string' && each !== ''),
    defining({ module: kind, name }): string | undefined {
      const isInProfile =
        environment.inactive
          .flat()
          .some(({ elements }) => elements[2]?.id === 'configs' && elements[3]?.text === name) ||
        beside.some(
          (file) => APPLICATION_FILE.exec(file.name)?.[1] && /resilience4j/.test(file.text) && file.text.includes(name),
        );
      if (isInProfile && !environment.isProfileChosen) return 'the profile that it runs with';
      // Another application's own file is no help to this one.
      const isShared = (other: Module): boolean =>
        other.root === module.root || !isApplication(other.code) || !/resources$/.test(dirname(fileOf(other) ?? ''));
      return fileOf(others.find((other) => other.configuration.modules[kind].configs.has(name) && isShared(other)));
    },
  };
}
