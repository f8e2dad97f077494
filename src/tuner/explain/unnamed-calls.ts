import { answerTimeoutMs, type Settings } from '../../core/settings.ts';
import { showCount } from '../base/format.ts';
import { at, isGood, type Trace } from '../base/trace.ts';
import type { Profile } from '../profile/profile.ts';
import { misjudged, type ReplayResult, replay } from '../replay/replay.ts';

/** Naming the operations is worth a note if it saves this many misjudged calls, and this share of them. */
const NOTABLE = { calls: 20, share: 0.25 };

/**
 * The good calls that the dependency's own timeouts would cut, where the operations' names were made from paths. A
 * replay gives each call its name, but the program may not do so yet.
 */
export function cutUnlessNamed(trace: Trace, { timeout, operations }: Settings): number {
  if (!trace.operationsFromPaths || operations === undefined) return 0;
  const limitMs = answerTimeoutMs(timeout);
  let cut = 0;
  for (let index = 0; index < trace.length; index++)
    if (isGood(trace.outcome[index]) && at(trace.durationMs, index) > limitMs) cut++;
  return cut;
}

/**
 * A note if the self-tuning breaker would do clearly better with the log's paths as operations. It stays closed while
 * most calls succeed, and can refuse a failing endpoint alone only if the program names it.
 */
export function noteOnUnnamedEndpoints(
  trace: Trace,
  { incidents, strain }: Profile,
  settings: Settings,
  results: { readonly recommended: ReplayResult; readonly noBreaker: ReplayResult },
): string[] {
  if (!trace.operationsFromPaths || settings.breaker.mode !== 'auto' || incidents.length === 0 || strain) return [];
  const unnamed = misjudged(results.recommended);
  // Another replay takes time, so it is made only where the breaker lets much of the trouble through.
  if (unnamed < Math.max(NOTABLE.calls, misjudged(results.noBreaker) * NOTABLE.share)) return [];
  const named = misjudged(replay({ ...trace, operationsFromPaths: false }, settings));
  if (unnamed - named < Math.max(NOTABLE.calls, unnamed * NOTABLE.share)) return [];
  return [
    `Some endpoints failed while others worked. Give each call its endpoint's name as its 'operation', and a failing one is refused alone: ${showCount(named, 'misjudged call')} in place of ${showCount(unnamed)}.`,
  ];
}
