import { resolve } from 'node:path';
import type { LineError } from '../../../config/yaml-file.ts';
import { readAlertRules } from '../../../lint/alert-rules.ts';
import type { Application } from '../../../lint/application.ts';
import { type ProjectFile, projectFiles } from '../../../lint/project-files.ts';
import type { Discovered, DiscoveryOptions } from '../../target.ts';
import { NO_START } from '../config/binding.ts';
import { APPLICATION_FILE } from '../config/config-files.ts';
import { applicationOf } from './application.ts';
import { buildOf } from './build-files.ts';
import { guardedCalls } from './guarded-calls.ts';
import type { JavaFile } from './java-file.ts';
import { GUARDED_CODE, type JavaReader, JavaSources } from './java-sources.ts';
import { hasKeys, libraryCode, modulesOf, shareCode } from './modules.ts';
import { springCloud } from './spring-cloud.ts';
import { unreadSettings } from './unread-settings.ts';

/** Sorts files into Spring applications, each with its own configuration, sources and build, and reads them. */
export async function springApplications(
  files: readonly ProjectFile[],
  { profiles, alerts }: DiscoveryOptions,
): Promise<Discovered> {
  const notes: string[] = [];
  const { modules, everRead, unparsable } = modulesOf(files, profiles, notes);
  notes.push(...unreadNotes(files, everRead));
  const reader = await javaReader(files, notes);
  shareCode(files, modules, profiles, reader);

  const libraries = libraryCode(files);
  const applications = modules.map((module) => {
    const { configuration, root, code } = module;
    const sources = new JavaSources(code, reader, libraries);
    const build = module.isEmbedded ? undefined : buildOf(root, files);
    const { environment } = configuration;
    const service = {
      ...configuration,
      sources,
      build,
      alerts,
      unread: unreadSettings(module, sources, build, { modules, files }),
      calls: guardedCalls(sources, environment),
      cloud: springCloud(environment, sources, build),
    };
    const ownCode = new Set(code);
    const kin = modules.filter(
      (other) =>
        other !== module && (other.root === root || other.isEmbedded || other.code.some((each) => ownCode.has(each))),
    );
    const application = applicationOf(
      service,
      new Set(kin.flatMap((other) => [...other.configuration.modules.circuitbreaker.instances.keys()])),
    );
    const isRelevant =
      hasKeys(module) ||
      service.calls.length +
        application.instances.length +
        application.unknownKeys.length +
        application.refusals.length >
        0;
    if (!isRelevant && files.some(({ path, isNamed }) => isNamed && path === environment.file))
      notes.push(`${environment.file}: it has no Resilience4j settings.`);
    return isRelevant ? [application] : [];
  });
  return { applications: [...applications.flat(), ...unparsable.map(unparsed)], notes };
}

/** The application that one configuration file describes, without its sources or alert rules. */
export async function applicationIn(
  path: string,
  profiles: DiscoveryOptions['profiles'],
): Promise<Application | undefined> {
  const { files } = projectFiles([path]);
  return (await springApplications(files, { profiles, alerts: await readAlertRules([]) })).applications[0];
}

/** A note for each file that has settings or guarded code, and that no module reads. */
function unreadNotes(files: readonly ProjectFile[], everRead: ReadonlySet<string>): string[] {
  const notes: string[] = [];
  for (const { path, name, text } of files) {
    const profile = APPLICATION_FILE.exec(name)?.[1];
    if (profile !== undefined && !everRead.has(resolve(path)) && /resilience4j/i.test(text))
      notes.push(`${path}: its settings were not read; add --profile ${profile}.`);
    if (name.endsWith('.kt') && GUARDED_CODE.test(text)) notes.push(`${path}: Kotlin is not read.`);
  }
  return notes;
}

/** The parser takes longer to load than a configuration takes to lint, so it is loaded only for code that needs it. */
async function javaReader(files: readonly ProjectFile[], notes: string[]): Promise<JavaReader> {
  if (!files.some(({ name, text }) => name.endsWith('.java') && GUARDED_CODE.test(text))) return () => undefined;
  const { parseJava } = await import('./java-file.ts');
  const parsed = new Map<ProjectFile, JavaFile | undefined>();
  return (file) => {
    if (!parsed.has(file)) {
      parsed.set(file, parseJava(file.path, file.text));
      if (parsed.get(file) === undefined)
        notes.push(`${file.path}: it could not be parsed as Java, so its annotations were not read.`);
    }
    return parsed.get(file);
  };
}

function unparsed({ at, problem }: LineError): Application {
  const refusals = [{ text: problem, so: NO_START, fix: 'correct the YAML', at }];
  return {
    file: at.file,
    readAs: "Spring's configuration",
    instances: [],
    unknownKeys: [],
    refusals,
    results: [],
    notes: [],
  };
}
