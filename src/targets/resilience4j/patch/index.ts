import { isUtf8 } from 'node:buffer';
import { readFileSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, relative, sep } from 'node:path';
import type { ConfigPatch, HeldSetting, TunedDependency } from '../../target.ts';
import { configFilesOf } from '../config/config-files.ts';
import { guardedRoutes } from '../config/gateway-routes.ts';
import { relaxed } from '../config/property.ts';
import { configuredName, instanceName } from '../names.ts';
import { tunedInstance } from '../recommendation.ts';
import { TUNED_MODULES } from './changes.ts';
import { Draft, type SpringFile } from './draft.ts';
import { whyHarmful } from './harm.ts';
import { heldValues } from './held-values.ts';
import { withInstance } from './instance-patch.ts';
import { partsOfBreaker } from './parts.ts';
import { isPlainLine, isShowableChange } from './plain-lines.ts';
import { unifiedDiff } from './unified-diff.ts';

const BOM = '\ufeff';

/** The patch that gives these dependencies their tuned settings in a service's own file. */
export function patchFor(file: SpringFile, dependencies: readonly TunedDependency[]): ConfigPatch {
  const opened = open(file);
  if (typeof opened === 'string')
    return { diff: '', bytes: new Uint8Array(), folder: '.', notes: [`There is no patch, since ${opened}.`] };
  const { today, encoding, mark } = opened;
  let draft = today;
  const notes: string[] = [];
  const owners = new Map<string, string>();
  for (const dependency of dependencies) {
    const name = nameIn(today, dependency.name);
    const owner = owners.get(relaxed(name));
    if (owner !== undefined) {
      notes.push(`${dependency.name}: It is not in the patch, since Spring takes its name for that of ${owner}.`);
      continue;
    }
    owners.set(relaxed(name), dependency.name);
    const tuned = tunedInstance({ ...dependency, name });
    const patched = withInstance(draft, tuned, partsOfBreaker(today.configuration, name));
    const harm = patched.draft === draft ? undefined : whyHarmful(today, patched.draft, name, dependency);
    if (harm === undefined) draft = patched.draft;
    const said = harm === undefined ? [...patched.left, ...patched.notes] : [harm, ...patched.left];
    notes.push(...said.map((note) => `${dependency.name}: ${note}`));
  }

  const { folder, path } = placeOf(file.path);
  const versions = draft.versions.map((each) => mark + each);
  const bytes = Buffer.from(unifiedDiff(path, versions), encoding);
  const diff = unifiedDiff(path, versions, isPlainLine);
  const isShowable = diff
    .split('\n')
    .slice(2)
    .every((line) => !/^[-+]/.test(line) || isShowableChange(line.slice(1)));
  if (!isShowable)
    notes.push('The patch is not shown, since a line that it changes may hold a secret; --out writes it.');
  return { diff: isShowable ? diff : '', bytes, folder, notes };
}

/** The values of an instance that its patch leaves alone, for the tuner to work around. */
export function heldIn(file: SpringFile, name: string): HeldSetting[] {
  const opened = open(file);
  if (typeof opened === 'string') return [];
  return heldValues(opened.today, name).map(({ key, text, why }) => ({ id: key, value: text, why }));
}

/** The file as it is, with its encoding and any byte-order mark; or why it can have no patch, as a clause. */
function open(file: SpringFile): { today: Draft; encoding: BufferEncoding; mark: string } | string {
  const bytes = readFileSync(file.path);
  if (bytes.includes(0)) return 'neither git apply nor patch reads UTF-16; save the file as UTF-8';
  if (configFilesOf(file.path)[0]?.folder === undefined)
    return 'the file is a ConfigMap; give the one that it is made from';
  // Latin-1 gives back any bytes unchanged, and is what Spring takes a `.properties` file for.
  const encoding = isUtf8(bytes) ? 'utf8' : 'latin1';
  const text = bytes.toString(encoding);
  const mark = text.startsWith(BOM) ? BOM : '';
  return { today: new Draft(file, text.slice(mark.length)), encoding, mark };
}

function nameIn({ configuration: { modules, environment } }: Draft, logged: string): string {
  const declared = TUNED_MODULES.flatMap((module) => {
    const { instances, configs } = modules[module];
    return [...instances.keys(), ...[...configs.keys()].filter((name) => name !== 'default')];
  });
  const routed = guardedRoutes(environment).flatMap(({ name }) => name ?? []);
  return configuredName(logged, [...routed, ...declared]) ?? instanceName(logged);
}

/** Both programs refuse a symbolic link, and a path that leaves the folder in which they run. */
function placeOf(given: string): { folder: string; path: string } {
  const real = realpathSync(given);
  const path = relative(realpathSync(process.cwd()), real);
  return isAbsolute(path) || path.startsWith(`..${sep}`)
    ? { folder: dirname(real), path: basename(real) }
    : { folder: '.', path: path.replaceAll(sep, '/') };
}
