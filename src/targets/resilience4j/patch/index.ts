import { isUtf8 } from 'node:buffer';
import { readFileSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, relative, sep } from 'node:path';
import type { ConfigPatch, TunedDependency } from '../../target.ts';
import { configFilesOf } from '../config/config-files.ts';
import { guardedRoutes } from '../config/gateway-routes.ts';
import { relaxed } from '../config/property.ts';
import { configuredName, instanceName } from '../names.ts';
import { tunedInstance } from '../recommendation.ts';
import { TUNED_MODULES } from './changes.ts';
import { Draft, type SpringFile } from './draft.ts';
import { whyHarmful } from './harm.ts';
import { withInstance } from './instance-patch.ts';
import { partsOfBreaker } from './parts.ts';
import { unifiedDiff } from './unified-diff.ts';

const BOM = /^\ufeff/;

/** The patch that gives these dependencies their tuned settings in a service's own file. */
export function patchFor(file: SpringFile, dependencies: readonly TunedDependency[]): ConfigPatch {
  const bytes = readFileSync(file.path);
  const obstacle = bytes.includes(0)
    ? 'it is in UTF-16, which neither git apply nor patch reads; save it as UTF-8'
    : configFilesOf(file.path)[0]?.folder === undefined && 'it is a ConfigMap; give the file that it is made from';
  if (obstacle) return { diff: '', bytes: new Uint8Array(), folder: '.', notes: [`There is no patch: ${obstacle}.`] };

  // Latin-1 gives back any bytes unchanged, and is what Spring takes a `.properties` file for.
  const encoding = isUtf8(bytes) ? 'utf8' : 'latin1';
  const text = bytes.toString(encoding);
  const today = new Draft(file, text.replace(BOM, ''));
  let draft = today;
  const notes: string[] = [];
  const owners = new Map<string, string>();
  for (const dependency of dependencies) {
    const name = configuredName(dependency.name, namesIn(today)) ?? instanceName(dependency.name);
    const owner = owners.get(relaxed(name));
    if (owner !== undefined) {
      notes.push(`${dependency.name}: It is not in the patch, since Spring takes its name for that of ${owner}.`);
      continue;
    }
    owners.set(relaxed(name), dependency.name);
    const tuned = tunedInstance(name, dependency.tuning, dependency.profile);
    const patched = withInstance(draft, tuned, partsOfBreaker(today.configuration, name));
    const harm =
      patched.left.length > 0 && patched.draft !== draft
        ? whyHarmful(today, patched.draft, name, dependency)
        : undefined;
    if (harm === undefined) draft = patched.draft;
    const said = harm === undefined ? [...patched.left, ...patched.notes] : [harm, ...patched.left];
    notes.push(...said.map((note) => `${dependency.name}: ${note}`));
  }

  const { folder, path } = placeOf(file.path);
  const mark = BOM.exec(text)?.[0] ?? '';
  const diff = unifiedDiff(
    path,
    draft.versions.map((each) => mark + each),
  );
  return { diff, bytes: Buffer.from(diff, encoding), folder, notes };
}

function namesIn({ configuration: { modules, environment } }: Draft): string[] {
  const declared = TUNED_MODULES.flatMap((module) => {
    const { instances, configs } = modules[module];
    return [...instances.keys(), ...[...configs.keys()].filter((name) => name !== 'default')];
  });
  return [...guardedRoutes(environment).flatMap(({ name }) => name ?? []), ...declared];
}

/** Both programs refuse a symbolic link, and a path that leaves the folder in which they run. */
function placeOf(given: string): { folder: string; path: string } {
  const real = realpathSync(given);
  const path = relative(realpathSync(process.cwd()), real);
  return isAbsolute(path) || path.startsWith(`..${sep}`)
    ? { folder: dirname(real), path: basename(real) }
    : { folder: '.', path: path.replaceAll(sep, '/') };
}
