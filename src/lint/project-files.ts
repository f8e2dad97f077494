import { existsSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { fdir } from 'fdir';
import { ConfigError } from '../config/error.ts';
import { describeFileError } from '../config/file-error.ts';
import { readText } from '../config/yaml-file.ts';
import { showCount } from '../tuner/base/format.ts';

const MAX_FILES = 100_000;
/** The size limit for a file found by searching a folder. Larger files are generated, or are data. */
const MAX_FOUND_BYTES = 1_000_000;
const READABLE = /\.(?:ya?ml|properties|rules|java|kt|gradle|gradle\.kts|versions\.toml)$|^pom\.xml$/;
const BUILD_FILES = ['pom.xml', 'build.gradle', 'build.gradle.kts', 'package.json'];
const BUILD_OUTPUT = ['target', 'build', 'out', 'bin', 'dist'];

/** A file to lint. */
export interface ProjectFile {
  readonly path: string;
  readonly name: string;
  /** Set if it was on the command line, and not found in a folder. */
  readonly isNamed: boolean;
  readonly text: string;
}

/** Reads the named files, and those in the named folders that may bear on a breaker. */
export function projectFiles(paths: readonly string[]): { files: ProjectFile[]; notes: string[] } {
  const files = new Map<string, ProjectFile>();
  const notes: string[] = [];
  const add = (path: string, isNamed: boolean): void => {
    const text = readText(path);
    const real = realpathSync(path);
    if (isNamed || !files.has(real)) files.set(real, { path, name: basename(path), isNamed, text });
  };
  for (const path of paths) {
    if (!isFolder(path)) add(path, true);
    else {
      for (const found of filesIn(path)) {
        try {
          const stats = statSync(found);
          if (stats.size > MAX_FOUND_BYTES)
            notes.push(`${found}: it is over ${MAX_FOUND_BYTES / 1e6} MB, so it was skipped; name it to have it read.`);
          else if (stats.isFile()) add(found, false);
        } catch (error) {
          notes.push(
            error instanceof ConfigError
              ? `${error.message}.`
              : `${found}: can't be read: ${describeFileError(error)}.`,
          );
        }
      }
    }
  }
  return { files: [...files.values()], notes };
}

function isFolder(path: string): boolean {
  try {
    const stats = statSync(path);
    if (stats.isFile() || stats.isDirectory()) return stats.isDirectory();
  } catch (error) {
    throw new ConfigError(`${path}: can't be read: ${describeFileError(error)}`);
  }
  throw new ConfigError(`${path}: is a pipe or a device; save its text to a file, and name that`);
}

/** Links to folders are not followed, so none can make a loop. */
function filesIn(folder: string): string[] {
  const found = new fdir()
    .withFullPaths()
    .withMaxFiles(MAX_FILES)
    .exclude((name, path) => isSkipped(name, dirname(path)))
    .filter((path) => READABLE.test(basename(path)))
    .crawl(folder)
    .sync();
  if (found.length > MAX_FILES)
    throw new ConfigError(`${folder}: has over ${showCount(MAX_FILES)} files to read; name the folder of one project`);
  return found.sort().map((path) => join(folder, relative(folder, path)));
}

function isSkipped(name: string, parent: string): boolean {
  if (name.startsWith('.') || name === 'node_modules') return true;
  if (basename(parent) === 'src') return /^(?:test|it$)|[a-z-][tT]ests?$/.test(name);
  // A Java package may be called `build` too, so skip such a folder only if it is beside `src` or a build file.
  return (
    BUILD_OUTPUT.includes(name) &&
    (existsSync(join(parent, 'src')) || BUILD_FILES.some((each) => existsSync(join(parent, each))))
  );
}
