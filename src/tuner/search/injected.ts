import { showTime } from '../base/format.ts';
import { seededRandom } from '../base/random.ts';
import { MAX_COOLDOWN_MS } from '../incidents/recovery.ts';
import { blipsOf, breakerRates, type Profile } from '../profile/profile.ts';
import { type Scenario, SEARCH_RATE } from '../replay/scenario.ts';
import type { Traffic, Trouble } from './traffic.ts';
import { LEAD } from './trip-rules.ts';

/** The kinds of fault that are injected into a log's healthy traffic. */
export type FaultName = 'down' | 'hang' | 'brownout' | 'mild brownout' | 'blip' | 'flapping' | 'long' | 'quiet hour';

/** One fault, weighted so that its results are those of one occurrence. */
export interface InjectedScenario extends Scenario {
  readonly fault: FaultName;
  readonly description: string;
}

/** The seed and size of a sample of synthetic traffic. */
export interface SampleSpec {
  readonly seed: number;
  readonly maxRate: number;
  /** In light traffic a fault is repeated, until the sample has about this many calls. */
  readonly calls: number;
  /** The healthy time after each fault, as a multiple of the recovery time. It must let the breaker close. */
  readonly rest: number;
  /** The least healthy time before each fault. It must let every candidate's window fill. */
  readonly leadMs: number;
}

/** The small sample on which the search ranks every candidate. */
export const COARSE_SAMPLE: SampleSpec = { seed: 1, maxRate: SEARCH_RATE, calls: 1200, rest: 1.3, leadMs: LEAD.ms };
/** The larger, less noisy sample on which it chooses among the leaders. */
export const FINE_SAMPLE: SampleSpec = { seed: 5, maxRate: SEARCH_RATE, calls: 6000, rest: 1.3, leadMs: LEAD.ms };
/**
 * The sample for reported results. It has its own seed, so the search never saw it, and longer healthy periods, since
 * the current and default settings may have longer windows and cooldowns.
 */
export const REPORT_SAMPLE: SampleSpec = { seed: 2, maxRate: 200, calls: 12_000, rest: 2, leadMs: 60_000 };
/**
 * The same for self-tuning settings. They react after so many calls, whatever the rate, so each call that thinning
 * multiplies would overstate their cost. This rate only bounds the time that a replay takes.
 */
export const SELF_TUNING_SAMPLE: SampleSpec = { ...REPORT_SAMPLE, maxRate: 2000 };

interface Fault extends Trouble {
  readonly description: string;
  readonly lengthMs: number;
  /** For a flapping fault, the length of each down period and each up period. */
  readonly flapMs?: number;
  readonly quiet?: boolean;
}

const NO_TROUBLE: Trouble = { failing: 0 };
const SHORTEST_OUTAGE_MS = 10_000;
const SHORTEST_BLIP_MS = 700;
const MAX_ROUNDS = 20;

function faultsOf(outageMs: number, blipMs: number): Record<FaultName, Fault> {
  const lasting = (what: string, lengthMs: number, failing: number): Fault => ({
    description: `${what} for ${showTime(lengthMs)}`,
    lengthMs,
    failing,
  });
  return {
    down: lasting('down', outageMs, 1),
    hang: { ...lasting('hanging', outageMs, 1), hangs: true },
    brownout: lasting('80% failing', outageMs, 0.8),
    'mild brownout': lasting('20% failing', outageMs, 0.2),
    blip: lasting('down', blipMs, 1),
    flapping: { ...lasting('flapping', outageMs * 2.5, 1), flapMs: outageMs / 2 },
    long: lasting('down', outageMs * 2.5, 1),
    'quiet hour': { ...lasting('down when quiet', outageMs, 1), quiet: true },
  };
}

/**
 * One scenario for each kind of fault, injected into traffic like the log's healthy calls. Most logs hold one outage or
 * none, and settings fitted to the log alone would either never trip or trip on anything. Each is drawn only when it is
 * asked for, because it may hold a million calls.
 */
export function* injectedScenarios(
  traffic: Traffic,
  profile: Profile,
  recoveryMs: number,
  { seed, maxRate, calls, rest, leadMs: leastLeadMs }: SampleSpec,
): Generator<InjectedScenario> {
  const callsPerSecond = breakerRates(profile);
  const random = seededRandom(seed);
  const outageMs = Math.min(Math.max(recoveryMs, SHORTEST_OUTAGE_MS), MAX_COOLDOWN_MS * 2);
  const restMs = Math.max(leastLeadMs, rest * Math.min(outageMs, MAX_COOLDOWN_MS));
  // The next blip may be longer than any so far, and metrics hide those that share a scrape with an outage.
  const headroom = profile.estimate === undefined ? 1.2 : 1.6;
  const blipMs = blipsOf(profile).reduce(
    (ms, { startMs, endMs }) => Math.max(ms, (endMs - startMs) * headroom),
    SHORTEST_BLIP_MS,
  );
  for (const [name, fault] of Object.entries(faultsOf(outageMs, blipMs))) {
    const { description, lengthMs, flapMs = lengthMs } = fault;
    const fullRate = fault.quiet ? callsPerSecond.quiet : callsPerSecond.typical;
    const rate = Math.min(fullRate, maxRate);
    const leadMs = Math.max(leastLeadMs, (LEAD.calls * 1000) / rate);
    const roundMs = leadMs + lengthMs + restMs;
    const rounds = Math.max(1, Math.min(MAX_ROUNDS, Math.floor((calls * 1000) / (roundMs * rate))));
    const trace = traffic.draw(rounds * roundMs, rate, random, (nowMs) => {
      const intoMs = (nowMs % roundMs) - leadMs;
      return intoMs >= 0 && intoMs < lengthMs && intoMs % (2 * flapMs) < flapMs ? fault : NO_TROUBLE;
    });
    yield { fault: name as FaultName, description, trace, stride: fullRate / rate, weight: 1 / rounds };
  }
}
