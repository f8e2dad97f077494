import type { DependencyFindings } from '../report/findings.ts';
import type { Target, TunedDependency } from '../targets/target.ts';
import { readConfiguration, TARGETS } from '../targets/targets.ts';
import { seenBy } from '../tuner/plan/engine.ts';
import type { StatedFacts } from '../tuner/plan/plan.ts';
import { suggestFallback } from '../tuner/profile/fallback-kind.ts';
import { oneInstance } from '../tuner/profile/one-instance.ts';
import { type StatedTraffic, tuneFromFacts } from '../tuner/stated-traffic.ts';
import { type Tuning, tune } from '../tuner/tune.ts';
import { keptBounds, keptOptions } from './kept-options.ts';
import { checkCoverage, eachDependency, findingsOf, type LogFlags, print, select } from './log-findings.ts';
import { packageNameIn } from './package-flags.ts';
import { type Terminal, UsageError } from './terminal.ts';
import { checklistsOf } from './tune-checklists.ts';
import {
  checkChoices,
  checkChosenNames,
  checkReplaceable,
  type OutputFlags,
  unchangedCheck,
  writeOutputs,
} from './tune-outputs.ts';
import { checkInStep, withChoices, writtenChoices } from './written-choices.ts';

/** The flags of `tune`, with durations in milliseconds. */
export interface TuneFlags extends LogFlags, OutputFlags {
  out?: string | undefined;
  target?: string;
  current?: string;
  profile?: string[];
  callerTimeout?: number;
  recovery?: number;
  probeEarly?: boolean;
  p99?: number;
  rate?: number;
  errorRate?: number;
}

type Bare = Pick<DependencyFindings, 'name' | 'trace' | 'profile'> & { readonly tuning: Tuning };

type Fallback = NonNullable<DependencyFindings['fallback']>;

/** `switchgear tune`. */
export async function tuneCommand(paths: string[], flags: TuneFlags, terminal: Terminal): Promise<void> {
  const { out } = flags;
  const unlogged = statedTraffic(paths, flags);
  const target = TARGETS.find(({ name }) => name === flags.target) ?? TARGETS[0];
  checkChoices(flags, target);
  const givenPackage = packageNameIn(flags, target);
  if (flags.profile !== undefined && flags.current === undefined)
    throw new UsageError('--profile goes with --current; add that, or leave it out');
  const current = flags.current === undefined ? undefined : readConfiguration(flags.current, flags.profile);
  const logs = unlogged ? { traces: new Map(), skipped: 0 } : await select(paths, flags, terminal);
  const names = unlogged ? [unlogged.name] : [...logs.traces.keys()];
  if (current !== undefined) checkCoverage(current, names, terminal);
  checkChosenNames(flags, names);
  const replaced = out === undefined ? undefined : checkReplaceable(out, target, names, flags);
  const checkUnchanged = out === undefined ? undefined : unchangedCheck(out, target);
  const ownCurrent = current?.target === target ? current : undefined;
  const kept = new Map(names.map((name) => [name, keptOptions(name, ownCurrent, replaced, terminal)]));

  const stated = (name: string): StatedFacts => ({
    callerTimeoutMs: flags.callerTimeout,
    recoveryMs: flags.recovery,
    instances: flags.instances,
    goodCallWeight: flags.goodCallWeight,
    probeEarly: flags.probeEarly,
    current: current?.find(name)?.settings,
    kept: kept.get(name),
    bounds: keptBounds(name, ownCurrent, replaced),
    engine: target.engine,
  });
  const bare: Bare[] = unlogged
    ? [{ name: unlogged.name, trace: undefined, ...tuneFromFacts(unlogged, stated(unlogged.name)) }]
    : await eachDependency(logs, terminal, (name, logged, progress) => {
        const { trace, profile } = oneInstance(seenBy(target.engine, logged), flags);
        progress(0.2);
        return {
          name,
          trace,
          profile,
          tuning: tune(trace, profile, stated(name), (share) => progress(0.2 + 0.8 * share)),
        };
      });

  const earlier = out === undefined ? undefined : writtenChoices(out, target);
  const tuned = bare.map((each) => ({
    ...each,
    fallback: fallbackFor(each, target, flags, earlier?.byName.get(each.name)),
  }));
  const checklists = await checklistsOf(tuned, current, flags.callerTimeout);
  const dependencies = tuned.map((each, index) => ({
    ...each,
    values: target.values(each),
    asJson: target.json(each),
    replay: each.tuning.replay,
    checklist: checklists[index],
  }));
  const findings = findingsOf(dependencies, logs, target, flags);
  const packageName = givenPackage ?? earlier?.packageName;
  const writing = { kept: (name: string) => kept.get(name) ?? {}, packageName };
  const write = (folder: string): string => {
    const files = withChoices(target.files(dependencies, writing), target, dependencies, packageName);
    for (const each of dependencies) checkInStep(folder, files, each, earlier?.byName.get(each.name));
    checkUnchanged?.();
    return writeOutputs(folder, files, findings, flags);
  };
  const written = out === undefined ? undefined : write(out);
  print(findings, flags, terminal);
  if (written !== undefined) terminal.err(written);
  else if (!flags.json)
    terminal.err(`Add --out DIR to write a report, ${target.configFile}, a fallback, alert rules and a test.`);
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

/** Chooses the fallback and the client: from the flags, else from the code already in the folder, else from the log. */
function fallbackFor(
  { name, trace }: Bare,
  target: Target,
  flags: TuneFlags,
  written: TunedDependency['fallback'] | undefined,
): Fallback {
  const { overHttp, ...suggested } = suggestFallback(trace?.usage);
  const [kind, chosen] = [flags.fallback, flags.client].map((choices) => choices?.get(name) ?? choices?.get(undefined));
  const client = chosen ?? written?.client ?? target.usualClient(overHttp);
  if (kind !== undefined) return { kind, client, basis: 'stated', text: 'as --fallback says' };
  if (written === undefined || written.kind === suggested.kind) return { ...suggested, client };
  return {
    kind: written.kind,
    client,
    basis: 'stated',
    text: 'as the code in the folder has it; --fallback changes it',
  };
}
