import { isDeepStrictEqual } from 'node:util';
import { printable } from '../../config/printable.ts';
import type { Configuration } from '../../targets/target.ts';
import type { Bounds } from '../../tuner/plan/bounds.ts';
import { type UntunedOptions, untunedIn, withUntuned } from '../../tuner/plan/untuned.ts';
import type { Terminal } from '../terminal.ts';

/**
 * The untuned options of `--current` and of the file to be replaced. A service may be watching that file, so it wins,
 * with a warning wherever `--current` says otherwise.
 */
export function keptOptions(
  name: string,
  current: Configuration | undefined,
  replaced: Configuration | undefined,
  terminal: Terminal,
): UntunedOptions {
  const [given, own] = [current, replaced].map((each) => each?.find(name)?.untuned);
  const kept = withUntuned({}, given, own);
  if (given === undefined || own === undefined) return kept;
  for (const option of untunedIn(kept)) {
    const isIn = (options: UntunedOptions): boolean =>
      untunedIn(options).some((each) => isDeepStrictEqual(each, option));
    if (isIn(given) && isIn(own)) continue;
    const [from, other] = isIn(own) ? [replaced, current] : [current, replaced];
    terminal.err(
      printable(`warning: ${name}: ${option[0].join('.')} is kept from ${from?.path}, though ${other?.path} differs`),
    );
  }
  return kept;
}

/** The limits on self-tuning in `--current` and in the file to be replaced. Here too, the latter wins. */
export function keptBounds(
  name: string,
  current: Configuration | undefined,
  replaced: Configuration | undefined,
): Bounds {
  const [given, own] = [current, replaced].map((each) => each?.find(name)?.bounds);
  return { cooldown: own?.cooldown ?? given?.cooldown, slots: own?.slots ?? given?.slots };
}
