import { resilience4j } from './resilience4j/target.ts';
import { switchgear } from './switchgear/target.ts';
import type { Configuration, Target } from './target.ts';

/** Every target, the default first. */
export const TARGETS: readonly [Target, ...Target[]] = [switchgear, resilience4j];

/** Reads a configuration of any target. One that none recognises gets the default target's message. */
export function readConfiguration(path: string, profiles: readonly string[] | undefined): Configuration {
  return (TARGETS.findLast((target) => target.recognises(path)) ?? TARGETS[0]).read(path, profiles);
}
