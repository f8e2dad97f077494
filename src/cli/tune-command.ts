import { CONFIG_FILE, loadConfig } from '../config/load.ts';
import type { Settings } from '../core/settings.ts';
import { type Check, checklist } from '../lint/checklist.ts';
import type { DependencyFindings } from '../report/findings.ts';
import { suggestFallback } from '../tuner/fallback-kind.ts';
import { oneInstance } from '../tuner/one-instance.ts';
import type { StatedFacts } from '../tuner/plan.ts';
import { type StatedTraffic, tuneFromFacts } from '../tuner/stated-traffic.ts';
import { type Tuning, tune } from '../tuner/tune.ts';
import { checkCoverage, eachDependency, findingsOf, type LogFlags, print, select } from './log-findings.ts';
import { type Terminal, UsageError } from './terminal.ts';
import { checkChoices, checkReplaceable, type OutputFlags, type Tuned, writeOutputs } from './tune-outputs.ts';

/** The flags of `tune`, with durations in milliseconds. */
export interface TuneFlags extends LogFlags, OutputFlags {
  out?: string | undefined;
  current?: string;
  callerTimeout?: number;
  recovery?: number;
  probeEarly?: boolean;
  p99?: number;
  rate?: number;
  errorRate?: number;
}

type Bare = Pick<DependencyFindings, 'name' | 'trace' | 'profile'> & { readonly tuning: Tuning };

/** `switchgear tune`. */
export async function tuneCommand(paths: string[], flags: TuneFlags, terminal: Terminal): Promise<void> {
  const { out } = flags;
  const unlogged = statedTraffic(paths, flags);
  const current = flags.current === undefined ? undefined : loadConfig(flags.current);
  const logs = unlogged ? { traces: new Map(), skipped: 0 } : await select(paths, flags, terminal);
  const names = unlogged ? [unlogged.name] : [...logs.traces.keys()];
  if (current !== undefined) checkCoverage(current, flags.current ?? '', names, terminal);
  checkChoices(flags, names);
  const replaced = out === undefined || flags.force ? undefined : checkReplaceable(out, names);

  const stated = (name: string): StatedFacts => ({
    callerTimeoutMs: flags.callerTimeout,
    recoveryMs: flags.recovery,
    instances: flags.instances,
    goodCallWeight: flags.goodCallWeight,
    probeEarly: flags.probeEarly,
    current: current?.dependencies[name],
  });
  const bare: Bare[] = unlogged
    ? [{ name: unlogged.name, trace: undefined, ...tuneFromFacts(unlogged, stated(unlogged.name)) }]
    : await eachDependency(logs, terminal, (name, logged, progress) => {
        const { trace, profile } = oneInstance(logged, flags);
        progress(0.2);
        return {
          name,
          trace,
          profile,
          tuning: tune(trace, profile, stated(name), (share) => progress(0.2 + 0.8 * share)),
        };
      });

  const dependencies = bare.map((each) => completed(each, bare, flags));
  const findings = findingsOf(dependencies, logs, flags);
  const earlier = (name: string): object => ({ ...replaced?.dependencies[name], ...current?.dependencies[name] });
  const written = out === undefined ? undefined : writeOutputs(out, { ...findings, dependencies }, earlier, flags);
  print(findings, flags, terminal);
  if (written !== undefined) terminal.err(written);
  else if (!flags.json)
    terminal.err(`Add --out DIR to write a report, ${CONFIG_FILE}, a fallback, alert rules and a test.`);
}

/** What the flags say in place of a log, if there is none. */
function statedTraffic(paths: readonly string[], flags: TuneFlags): (StatedTraffic & { name: string }) | undefined {
  const { name = flags.dependency, p99, rate, errorRate } = flags;
  if (paths.length > 0) {
    if ((p99 ?? rate ?? errorRate) === undefined) return undefined;
    throw new UsageError('--p99, --rate and --error-rate stand in for a log; leave them out, or leave out the log');
  }
  if (name === undefined || p99 === undefined || rate === undefined) {
    throw new UsageError('give a log or, with none at hand, all of: --name NAME --p99 300ms --rate 20');
  }
  if (flags.sampleRate !== undefined)
    throw new UsageError('--sample-rate is about a log; with none, give the full --rate');
  return { name, p99Ms: p99, callsPerSecond: rate, backgroundFailureRate: errorRate };
}

/** Adds the fallback and the checklist. */
function completed(dependency: Bare, all: readonly Bare[], flags: TuneFlags): Tuned {
  const { name, trace, profile, tuning } = dependency;
  const { overHttp, ...suggested } = suggestFallback(trace?.usage);
  const kind = flags.fallback?.get(name) ?? flags.fallback?.get(undefined);
  const fallback: Tuned['fallback'] = {
    ...(kind === undefined ? suggested : { kind, basis: 'stated', text: 'as --fallback says' }),
    client: flags.client?.get(name) ?? flags.client?.get(undefined) ?? (overHttp ? 'http' : 'other'),
  };

  const check = (whose: 'recommended' | 'current', settings: Settings): Check[] =>
    checklist({
      settings,
      profile,
      recovery: tuning.recovery,
      callerTimeoutMs: flags.callerTimeout,
      probesEarly: whose === 'recommended' && flags.probeEarly === true,
      others: all.flatMap((other) => {
        const theirs = other.tuning.candidates[whose];
        return other === dependency || theirs === undefined ? [] : [{ ...other, settings: theirs }];
      }),
      writtenFallback: whose === 'recommended' ? fallback.kind : undefined,
    });
  const { settings, replay, candidates } = tuning;
  const current = candidates.current && check('current', candidates.current);
  return {
    ...dependency,
    settings,
    replay,
    fallback,
    checklist: { recommended: check('recommended', settings), current },
  };
}
