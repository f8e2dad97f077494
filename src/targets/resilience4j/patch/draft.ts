import { resolve } from 'node:path';
import { ConfigError } from '../../../config/error.ts';
import { readText } from '../../../config/yaml-file.ts';
import { type ConfigFiles, configFilesOf } from '../config/config-files.ts';
import { type Configuration, readConfiguration } from '../config/configuration.ts';
import { propertiesSources } from '../config/properties-sources.ts';
import { dottedId, findProperty, idsOf, type PropertySource } from '../config/property.ts';
import { yamlSources } from '../config/yaml-sources.ts';
import type { Assignment } from './edit.ts';
import { propertiesEdits } from './properties-edits.ts';
import { yamlEdits } from './yaml-edits.ts';

/** A Spring configuration file, and the profiles that the user named. */
export interface SpringFile {
  readonly path: string;
  readonly profiles?: readonly string[] | undefined;
}

/** One version of a file that is being edited in memory, read as Spring would read it among the files beside it. */
export class Draft {
  readonly file: SpringFile;
  /** The text of each version, up to this one. */
  readonly versions: readonly string[];
  readonly text: string;
  readonly documents: readonly PropertySource[];
  readonly #files: ConfigFiles;
  readonly #isProperties: boolean;
  #configuration: Configuration | undefined;

  constructor(file: SpringFile, text: string, earlier?: Draft) {
    const { path } = file;
    this.file = file;
    this.text = text;
    this.versions = [...(earlier?.versions ?? []), text];
    this.#files = earlier ? earlier.#files : (configFilesOf(path)[0] as ConfigFiles);
    this.#isProperties =
      path.endsWith('.properties') || (!/\.ya?ml$/.test(path) && /^resilience4j\.\S+ *=/m.test(text));
    const read = this.#isProperties ? propertiesSources : yamlSources;
    this.documents = read(text.replace(/\r\n?/g, '\n'), { file: path, line: 1 });
  }

  /** What the application binds with the user's profiles. */
  get configuration(): Configuration {
    this.#configuration ??= this.under(this.file.profiles);
    return this.#configuration;
  }

  /** What it binds with these profiles. */
  under(profiles: readonly string[] | undefined): Configuration {
    const read = (profile?: string): PropertySource[] => {
      const sources = this.#files.read(profile);
      const isOwn = ([first]: PropertySource): boolean => first !== undefined && this.isOwn(first.at.file);
      const start = sources.findIndex(isOwn);
      return sources.flatMap((source, index) => (index === start ? this.documents : isOwn(source) ? [] : [source]));
    };
    return readConfiguration({ ...this.#files, read }, { profiles });
  }

  /** Whether a path is this file's. */
  isOwn(path: string): boolean {
    return resolve(path) === resolve(this.file.path);
  }

  /** The lines of this file as they are now, or of another file. */
  linesOf(path: string): string[] {
    return (this.isOwn(path) ? this.text : readText(path)).split(/\r\n?|\n/);
  }

  /** The next version, in which this property has the value and no other has changed; `undefined` if no edit does that. */
  with(assignment: Assignment): Draft | undefined {
    const { document, name, value } = assignment;
    const ids = idsOf(name);
    const rest = ({ documents }: Draft): string =>
      JSON.stringify(
        documents.map((properties, index) =>
          properties
            .filter((each) => index !== document || dottedId(each) !== ids.join('.'))
            .map((each) => `${each.name}=${each.text}`)
            .sort(),
        ),
      );
    const before = rest(this);
    const edits = this.#isProperties ? propertiesEdits : yamlEdits;
    for (const text of edits(this.text, assignment, this.documents[document] ?? [])) {
      const next = unlessInvalid(() => new Draft(this.file, text, this));
      const isSet = next && findProperty([next.documents[document] ?? []], ids)?.text === value;
      if (isSet && rest(next) === before) return next;
    }
    return undefined;
  }
}

/** What `read` gives, or `undefined` if it finds a file invalid. */
export function unlessInvalid<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof ConfigError) return undefined;
    throw error;
  }
}
