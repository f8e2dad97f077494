import { ConfigError } from '../../config/error.ts';
import { checkDependencies } from '../../config/resolve.ts';
import { GUARD } from './guard.ts';

/** Throws unless `maker` was given a list of the dependencies themselves. A copy or a wrapper has no guard to watch. */
export function checkOriginals(maker: string, dependencies: readonly { readonly name: string }[]): void {
  checkDependencies(maker, dependencies, 'backlog');
  const copy = dependencies.find((each) => !(GUARD in each));
  if (copy === undefined) return;
  throw new ConfigError(
    `${maker}: ${copy.name} is a wrapper or a copy; give what dependency() or httpDependency() returned`,
  );
}
