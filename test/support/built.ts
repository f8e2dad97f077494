import { readFileSync } from 'node:fs';
import { basename } from 'node:path';

// The build writes this list of the source files inside each built file.
const SOURCES = JSON.parse(readFileSync('dist/sources.json', 'utf8'));

/** The paths of the source files inside these built files, or inside the whole build. */
export const sourcesOf = (files = Object.keys(SOURCES)) => files.flatMap((file) => SOURCES[basename(file)]);

/** The folder of each package that some of these paths are in. */
export const packageFolders = (paths) =>
  [...new Set(paths.flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []))].sort();
