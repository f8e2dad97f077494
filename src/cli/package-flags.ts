import { InvalidArgumentError, Option } from 'commander';
import type { Target } from '../targets/target.ts';
import { TARGETS } from '../targets/targets.ts';
import { UsageError } from './terminal.ts';

/** The option for a target's `packageFlag`, such as `--java-package`, if it has one. */
export function packageOption({ name, packageFlag }: Target): Option | undefined {
  if (packageFlag === undefined) return undefined;
  return new Option(`${packageFlag.flag} <name>`, `${packageFlag.about}, for ${name}`).argParser((value) => {
    const problem = packageFlag.problemWith(value);
    if (problem === undefined) return value;
    throw new InvalidArgumentError(problem);
  });
}

/** The package that the parsed flags name for this target's code. Throws if they name one for another target. */
export function packageNameIn(flags: object, target: Target): string | undefined {
  const givenFor = (each: Target): string | undefined => {
    const option = packageOption(each);
    return option && Reflect.get(flags, option.attributeName());
  };
  const other = TARGETS.find((each) => each !== target && givenFor(each) !== undefined);
  if (other !== undefined)
    throw new UsageError(`${other.packageFlag?.flag} goes with --target ${other.name}; add that`);
  return givenFor(target);
}
