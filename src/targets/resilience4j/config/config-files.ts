import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { isMap, isScalar, LineCounter, parseAllDocuments, visit } from 'yaml';
import { describeYamlError, LineError, readText } from '../../../config/yaml-file.ts';
import type { Place } from '../../../lint/rule.ts';
import { propertiesSources } from './properties-sources.ts';
import type { PropertySource } from './property.ts';
import { yamlSources } from './yaml-sources.ts';

/** In rising precedence. */
const EXTENSIONS = ['.yaml', '.yml', '.properties'];
/** The name of a file that Spring reads unasked, with its profile. */
export const APPLICATION_FILE = /^application(?:-(.+))?\.(?:ya?ml|properties)$/;
const NAMED = /^(.*)\.(?:ya?ml|properties)$/;

/** The files that make up one application's configuration. */
export interface ConfigFiles {
  /** The file that stands for them in a report. */
  readonly file: string;
  /** Where its `classpath:` imports are looked for, if it is on disk. */
  readonly folder: string | undefined;
  /** A profile that naming the file implies, as `application-prod.yml` does. */
  readonly profile?: string | undefined;
  /** The documents of the main files, or of a profile's own, in rising precedence. */
  read(profile?: string): PropertySource[];
}

/** The documents of one file, in their order. */
export function readSources(path: string): PropertySource[] {
  return parse(path, readText(path), { file: path, line: 1 });
}

function parse(name: string, text: string, start: Place): PropertySource[] {
  const isProperties = name.endsWith('.properties') || (!NAMED.test(name) && /^resilience4j\.\S+ *=/m.test(text));
  return (isProperties ? propertiesSources : yamlSources)(text, start);
}

/** The applications that a file configures: one, with the files that Spring reads beside it, or one for each ConfigMap. */
export function configFilesOf(path: string): ConfigFiles[] {
  const text = readText(path);
  return /^[ -]*kind: *["']?ConfigMap\b/m.test(text) ? configMaps(path, text) : [onDisk(path)];
}

/** Whether a path is a file that exists. */
export function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}

function onDisk(path: string): ConfigFiles {
  const stem = NAMED.exec(basename(path))?.[1];
  const [isMain, profile] = APPLICATION_FILE.exec(basename(path)) ?? [];
  const own = dirname(path);
  const folder = isMain && /resources[\\/]config$/.test(resolve(own)) ? join(own, '..') : own;
  const folders = isMain && basename(resolve(folder)) === 'resources' ? [folder, join(folder, 'config')] : [own];
  const named = (name: string): string[] =>
    folders.flatMap((each) => EXTENSIONS.map((extension) => join(each, name + extension))).filter(isFile);
  // A config server gives each service the repository's application files too.
  const isShared = isMain !== undefined || /^config[-_]?repo/.test(basename(resolve(own)));
  const paths = (active?: string): string[] => {
    const suffix = active === undefined ? '' : `-${active}`;
    const shared = isShared ? named(`application${suffix}`) : [];
    if (isMain) return shared;
    return [...shared, ...(active === undefined ? [path] : named(`${stem}${suffix}`))];
  };
  return { file: path, folder, profile, read: (active) => paths(active).flatMap(readSources) };
}

function configMaps(file: string, text: string): ConfigFiles[] {
  const lines = new LineCounter();
  const at = (offset = 0, below = 0): Place => ({ file, line: lines.linePos(offset).line + below });
  const found: ConfigFiles[] = [];
  for (const document of parseAllDocuments(text, { lineCounter: lines, prettyErrors: false, logLevel: 'silent' })) {
    const [error] = document.errors;
    if (error !== undefined) throw new LineError(at(error.pos[0]), describeYamlError(error, text));
    visit(document, {
      Map(_, resource): void {
        const data = resource.get('data');
        if (resource.get('kind') !== 'ConfigMap' || !isMap(data)) return;
        const entries = new Map<string, () => PropertySource[]>();
        for (const { key, value } of data.items) {
          const name = String(key);
          if (!isScalar(value) || !NAMED.test(name)) continue;
          const content = String(value.value);
          if (!name.startsWith('application') && !/resilience4j/i.test(content)) continue;
          const isBlock = value.type === 'BLOCK_LITERAL';
          const start = at(value.range?.[0], isBlock ? 1 : 0);
          entries.set(name, () => {
            const sources = parse(name, content, start);
            return isBlock ? sources : sources.map((source) => allAt(source, start));
          });
        }
        const stems = [...entries.keys()].map((name) =>
          name.replace(NAMED, '$1').replace(/^application-.*/, 'application'),
        );
        for (const stem of new Set(stems)) {
          const read = (profile?: string): PropertySource[] =>
            EXTENSIONS.flatMap(
              (extension) => entries.get(`${stem}${profile ? `-${profile}` : ''}${extension}`)?.() ?? [],
            );
          found.push({ file, folder: undefined, read });
        }
      },
    });
  }
  return found;
}

/**
 * Puts every property at one place. It is for a file embedded as a quoted string, whose lines don't match the
 * ConfigMap's.
 */
function allAt(source: PropertySource, at: Place): PropertySource {
  return source.map((property) => ({ ...property, at, elements: property.elements.map((each) => ({ ...each, at })) }));
}
