import { readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { knownValue } from '../../../lint/rule.ts';
import { clientTimeoutOf } from '../config/client-timeout.ts';
import { APPLICATION_FILE } from '../config/config-files.ts';
import type { Configuration } from '../config/configuration.ts';
import { effective, factOf, settingValue, WAIT_KEYS } from '../config/inheritance.ts';
import { findList, idsOf } from '../config/property.ts';
import { type Change, TUNED_MODULES } from './changes.ts';
import { type Draft, unlessInvalid } from './draft.ts';

// Every edit is read back as Spring would read it, and is kept only if it did just what was meant.

/** Why the instance doesn't have the change's values after all, as a clause. */
export function whyNotInEffect(after: Draft, name: string, { module, wanted }: Change): string | undefined {
  const values = effective(after.configuration.modules[module], name);
  for (const [key, value] of Object.entries(wanted)) {
    const fact = factOf(values, key);
    if (!('needs' in fact) && fact.value === value) continue;
    const at = values.settings.get(key)?.at;
    if (at === undefined || after.isOwn(at.file)) return `the file leaves no way to set ${key} for it alone`;
    return `${at.file} sets ${key} and outranks this file`;
  }
  return undefined;
}

/** What else an edit for this instance has changed or broken, as a clause. */
export function sideEffect(before: Draft, after: Draft, name: string, change?: Change): string | undefined {
  const [was, is] = [before.configuration, after.configuration];
  const [refusal] = is.refusals;
  if (refusal !== undefined) return `then ${refusal.text}`;
  for (const module of TUNED_MODULES) {
    const { instances, configs } = was.modules[module];
    const meant = module === change?.module ? Object.keys(change.wanted) : [];
    if (meant.includes('waitDurationInOpenState')) meant.push(...WAIT_KEYS);
    for (const each of new Set([name, ...instances.keys(), ...configs.keys()])) {
      const rest = ({ modules }: Configuration): string =>
        [...effective(modules[module], each).settings]
          .filter(([key]) => each !== name || !meant.includes(key))
          .map(([key, setting]) => `${key}=${settingValue(setting)}`)
          .sort()
          .join('\n');
      if (rest(was) !== rest(is)) return `that would change ${each === name ? 'its other settings' : each} too`;
    }
  }
  if (change !== undefined) return change.writes.enableExponentialBackoff ? brokenProfile(before, after) : undefined;
  const timeouts = ({ environment }: Configuration, other: string): string =>
    (['connect', 'read'] as const)
      .map((phase) => clientTimeoutOf(phase, environment, [other]))
      .map((fact) => fact && knownValue(fact))
      .join();
  const others = [...was.modules.circuitbreaker.instances.keys()].filter((each) => each !== name);
  const other = others.find((each) => timeouts(was, each) !== timeouts(is, each));
  return other && `that would change ${other} too`;
}

/** What the application binds under each profile that is not active, by the profile's name. */
export function otherProfiles(draft: Draft): Map<string, Configuration> {
  const { inactive, profiles } = draft.configuration.environment;
  const conditions = inactive.flatMap((source) =>
    ['spring.config.activate.on-profile', 'spring.profiles'].flatMap((key) => findList([source], idsOf(key))),
  );
  const named = new Set([
    ...conditions.flatMap(({ text }) => text.match(/[^\s()&|!,]+/g) ?? []),
    ...readdirSync(dirname(draft.file.path)).flatMap((file) => APPLICATION_FILE.exec(file)?.[1] ?? []),
  ]);
  return new Map(
    [...named].flatMap((profile) => {
      const configuration = profiles.includes(profile) ? undefined : unlessInvalid(() => draft.under([profile]));
      return configuration ? [[profile, configuration]] : [];
    }),
  );
}

/** A profile's keys join the instance's block, where they may be at odds with the new ones. */
function brokenProfile(before: Draft, after: Draft): string | undefined {
  const was = otherProfiles(before);
  for (const [profile, { refusals }] of otherProfiles(after)) {
    const known = was.get(profile)?.refusals.length ?? 0;
    if (refusals.length > known) return `with the profile ${profile}, ${refusals.at(-1)?.text}, which Spring refuses`;
  }
  return undefined;
}
