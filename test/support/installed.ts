import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';

// What npm and the test runner hand down describes this checkout, and would misdirect the programs below.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(?:package|lifecycle|config_local_prefix)/i.test(name)),
);

/** Runs a program, and gives what it printed. */
export const run = async (cwd, command, ...args) => (await promisify(execFile)(command, args, { cwd, env })).stdout;

/** Packs this checkout into a folder, and gives the tarball's path. */
export async function pack(folder) {
  await run('.', 'npm', 'pack', '--pack-destination', folder);
  return join(
    folder,
    readdirSync(folder).find((name) => name.endsWith('.tgz')),
  );
}

/** Makes a new project with these packages installed. */
export async function install(app, ...specs) {
  mkdirSync(app);
  writeFileSync(join(app, 'package.json'), '{ "private": true }');
  await run(app, 'npm', 'install', '--prefer-offline', ...specs);
}

/** Lends a project the optional packages that this checkout has, one of which takes a minute to compile. */
export function lendPeers(app) {
  for (const name of ['better-sqlite3', 'pg', 'prom-client', '@opentelemetry/api', 'keyv', '@keyv/redis']) {
    const link = join(app, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(resolve('node_modules', name), link);
  }
}

/** Type-checks files of a project strictly, and gives the complaints. */
export function tsc(app, lib, files, ...flags) {
  const types = ['--typeRoots', resolve('node_modules/@types'), '--types', 'node'];
  const args = ['--noEmit', '--strict', '--target', 'es2022', '--lib', lib, ...types, ...flags, ...files];
  return run(app, 'node', resolve('node_modules/typescript/bin/tsc'), ...args).catch(({ stdout }) => stdout);
}
