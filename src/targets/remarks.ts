import { showCount } from '../tuner/base/format.ts';
import type { Tuning } from '../tuner/tune.ts';

/** The lines at the head of a dependency's settings: how they did in replay, and the notes. */
export function remarksOn({ replay: { recommended, noBreaker }, replayedOn, notes }: Tuning): string[] {
  const lost = showCount(recommended.goodCallsLost, 'good call');
  const sent = `${showCount(recommended.doomedCallsSent)} of ${showCount(noBreaker.doomedCallsSent, 'doomed call')}`;
  return [
    `Replayed on ${replayedOn === 'log' ? 'the log' : replayedOn}, these settings lose ${lost} and send ${sent}.`,
    ...notes,
  ];
}
