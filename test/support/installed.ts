import { execFile } from 'node:child_process';
import {
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import manifest from '../../package.json' with { type: 'json' };

/** Each entry point that is code, as `[specifier, { import, require }]`. */
export const ENTRIES = Object.entries(manifest.exports)
  .filter(([, files]) => typeof files === 'object')
  .map(([path, files]) => [manifest.name + path.slice(1), files]);

// What npm and the test runner hand down describes this checkout, and would misdirect the programs below.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(?:package|lifecycle|config_local_prefix)/i.test(name)),
);

/** Runs a program, and gives what it printed. */
export const run = async (cwd, command, ...args) => (await promisify(execFile)(command, args, { cwd, env })).stdout;

/** Copies the files that Git tracks, or would, into a new folder. */
export async function copyCheckout(folder) {
  const files = await run('.', 'git', 'ls-files', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\n').filter(existsSync)) cpSync(file, join(folder, file));
}

/** Packs this checkout, as last built, into a folder, and gives the tarball's path. */
export async function pack(folder) {
  // Before version 11 npm builds even with --ignore-scripts, which would empty dist/ under the other tests.
  const copy = join(folder, 'checkout');
  await copyCheckout(copy);
  cpSync('dist', join(copy, 'dist'), { recursive: true });
  symlinkSync(resolve('node_modules'), join(copy, 'node_modules'));
  await run(copy, 'npm', 'pack', '--ignore-scripts', '--pack-destination', folder);
  return join(
    folder,
    readdirSync(folder).find((name) => name.endsWith('.tgz')),
  );
}

/** Makes a new project with these packages installed. */
export async function install(app, ...specs) {
  mkdirSync(app);
  writeFileSync(join(app, 'package.json'), '{ "private": true }');
  await run(app, 'npm', 'install', '--prefer-offline', '--no-audit', ...specs);
}

/** The packages installed in a project, and the disk space that they take in blocks of 4 KiB. */
export function footprint(app) {
  const modules = join(app, 'node_modules');
  const { packages } = JSON.parse(readFileSync(join(modules, '.package-lock.json'), 'utf8'));
  const blocks = readdirSync(modules, { recursive: true })
    .map((path) => Math.ceil(lstatSync(join(modules, path)).size / 4096))
    .reduce((sum, each) => sum + each, 0);
  return { packages: Object.keys(packages), megabytes: (blocks * 4096) / 1e6 };
}

/** Lends a project some of the packages that are installed in a folder of this checkout. */
export function lend(app, folder, names) {
  for (const name of names) {
    const link = join(app, 'node_modules', name);
    if (existsSync(link)) continue;
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(resolve(folder, 'node_modules', name), link);
  }
}

/** Lends a project this checkout's optional peers, one of which is slow to compile, and any other packages named. */
export function lendPeers(app, ...others) {
  lend(app, '.', [...Object.keys(manifest.peerDependencies), ...others]);
}

/** Type-checks files of a project strictly, and gives the complaints. */
export function tsc(app, lib, files, ...flags) {
  const types = ['--typeRoots', resolve('node_modules/@types'), '--types', 'node'];
  const args = ['--noEmit', '--strict', '--target', 'es2022', '--lib', lib, ...types, ...flags, ...files];
  return run(app, 'node', resolve('node_modules/typescript/bin/tsc'), ...args).catch(
    ({ stdout, message }) => stdout || message,
  );
}
