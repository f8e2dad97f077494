import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { DependencyFindings } from '../report/findings.ts';
import type { Configuration, Target, TunedDependency } from '../targets/target.ts';
import { readConfiguration, TARGETS } from '../targets/targets.ts';
import { seenBy } from '../tuner/plan/engine.ts';
import type { StatedFacts } from '../tuner/plan/plan.ts';
import type { UntunedOptions } from '../tuner/plan/untuned.ts';
import { suggestFallback } from '../tuner/profile/fallback-kind.ts';
import { oneInstance } from '../tuner/profile/one-instance.ts';
import { tunesItself } from '../tuner/replay/replayable.ts';
import { type StatedTraffic, tuneFromFacts } from '../tuner/stated-traffic.ts';
import { type Tuning, tune } from '../tuner/tune.ts';
import { checkInput } from './history-flags.ts';
import { checkCoverage, eachDependency, findingsOf, type LogFlags, print, select } from './log-findings.ts';
import { packageNameIn } from './package-flags.ts';
import { diffText, patchLines } from './patch-lines.ts';
import { type Existing, ExistingSettings, type RetuneFlags } from './retune/existing-settings.ts';
import { tuneKeeping } from './retune/kept-values.ts';
import { type Terminal, UsageError } from './terminal.ts';
import { checklistsOf, withChecksHeeded } from './tune-checklists.ts';
import {
  checkChoices,
  checkChosenNames,
  editedFiles,
  type OutputFlags,
  PATCH_FILE,
  writeOutputs,
} from './tune-outputs.ts';
import { checkInStep } from './written-choices.ts';

/** The flags of `tune`, with durations in milliseconds. */
export interface TuneFlags extends LogFlags, OutputFlags, RetuneFlags {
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

type Tuned = Pick<DependencyFindings, 'trace' | 'profile'> & { readonly tuning: Tuning };

type Bare = Tuned & Pick<DependencyFindings, 'name' | 'instances' | 'kept' | 'changes'> & Pick<Existing, 'usersValues'>;

type Fallback = NonNullable<DependencyFindings['fallback']>;

/** `switchgear tune`. */
export async function tuneCommand(paths: string[], flags: TuneFlags, terminal: Terminal): Promise<void> {
  const { out } = flags;
  const unlogged = statedTraffic(paths, flags);
  const given = flags.current === undefined ? undefined : readConfiguration(flags.current, flags.profile);
  const target = targetOf(flags, given);
  checkChoices(flags, target);
  const givenPackage = packageNameIn(flags, target);
  if (flags.profile !== undefined && flags.current === undefined)
    throw new UsageError('--profile goes with --current; add that, or leave it out');
  if (flags.breaker === 'auto' && !tunesItself(target.engine.defaults({ total: 1 })))
    throw new UsageError(`--breaker auto is not for --target ${target.name}, whose breaker can't tune itself`);
  const logs = unlogged ? { traces: new Map(), skipped: 0 } : await select(paths, flags, terminal);
  const names = unlogged ? [unlogged.name] : [...logs.traces.keys()];
  if (given !== undefined) checkCoverage(given, names, terminal, given.target === target && given.patch !== undefined);
  checkChosenNames(flags, names);
  const existing = new ExistingSettings(given, target, names, flags);
  const before = new Map(names.map((name) => [name, existing.of(name, terminal)]));

  const tuneOne = (name: string, instances: number, run: (stated: StatedFacts) => Tuned): Bare => {
    const own = before.get(name) as Existing;
    const tuned = tuneKeeping(own, target, (facts) => run({ ...statedFacts(flags, target), instances, ...facts }));
    return { name, instances, usersValues: own.usersValues, ...tuned };
  };
  const bare = unlogged
    ? [
        tuneOne(unlogged.name, flags.instances ?? 1, (stated) => ({
          trace: undefined,
          ...tuneFromFacts(unlogged, stated),
        })),
      ]
    : await eachDependency(logs, terminal, (name, logged, progress) => {
        const { trace, profile, instances } = oneInstance(seenBy(target.engine, logged), flags);
        // A second tuning, for the advice on the user's values, must not move the bar back.
        let done = 0;
        const advance = (share: number): void => {
          done = Math.max(done, share);
          progress(0.2 + 0.8 * done);
        };
        advance(0);
        return tuneOne(name, instances, (stated) => ({
          trace,
          profile,
          tuning: tune(trace, profile, stated, advance),
        }));
      });

  const earlier = existing.choices;
  const tuned = bare.map((each) => ({
    ...each,
    fallback: fallbackFor(each, target, flags, earlier.byName.get(each.name)),
  }));
  const packageName = givenPackage ?? earlier.packageName;
  const edited = editedFiles(tuned, target, packageName, flags);
  const checklists = await checklistsOf(tuned, existing.current, flags.callerTimeout, edited);
  const dependencies = tuned.map((each, index) => {
    const values = target.values(each);
    // A target may have no need to write a value, such as the ceiling of a wait that doesn't grow.
    const written = new Set(values.map(({ path }) => path.join('.')));
    const changes = each.changes?.filter(({ path, to }) => to === undefined || written.has(path));
    return {
      ...each,
      tuning: withChecksHeeded(each.tuning, checklists[index]?.recommended),
      values,
      changes,
      asJson: target.json(each),
      replay: each.tuning.replay,
      checklist: checklists[index],
    };
  });
  const patch = existing.patched?.patch?.(dependencies);
  const findings = { ...findingsOf(dependencies, logs, target, flags), patch };

  const write = (folder: string): string => {
    const { configFile } = target;
    const kept = (name: string): UntunedOptions => before.get(name)?.facts.kept ?? {};
    const files = target.files(dependencies, { kept, others: existing.others, packageName });
    for (const each of dependencies) checkInStep(folder, files, each, earlier.byName.get(each.name));
    const fresh = files.find(({ file }) => file === configFile)?.text ?? '';
    const text = existing.path === undefined ? undefined : existing.retuned(fresh, dependencies, packageName);
    const config = text === undefined ? undefined : { text, model: existing.basePath };
    const inputs = { logs: paths, library: target.name };
    return writeOutputs(folder, { files, configFile, config, patch, patched: flags.current, inputs }, findings, flags);
  };
  const written = out === undefined ? undefined : write(out);
  print(findings, flags, terminal);
  if (written !== undefined) terminal.err(written);
  if (patch !== undefined && (out !== undefined || !flags.json)) {
    if (out === undefined && patch.diff !== '') terminal.out(`\n${diffText(patch)}`);
    terminal.err(patchLines(patch, flags.current as string, out && join(out, PATCH_FILE)));
  } else if (written === undefined && !flags.json)
    terminal.err(`Add --out DIR to write a report, ${target.configFile}, a fallback, alert rules and a test.`);
}

/** Unless the user says, the library is that of the settings in the folder, or else that of `--current`. */
function targetOf({ target, out }: TuneFlags, given: Configuration | undefined): Target {
  const [usual] = TARGETS;
  if (target !== undefined) return TARGETS.find(({ name }) => name === target) ?? usual;
  return out !== undefined && existsSync(join(out, usual.configFile)) ? usual : (given?.target ?? usual);
}

function statedFacts(flags: TuneFlags, { engine }: Target): StatedFacts {
  const { callerTimeout: callerTimeoutMs, recovery: recoveryMs, goodCallWeight, probeEarly, breaker } = flags;
  return { callerTimeoutMs, recoveryMs, goodCallWeight, probeEarly, breaker, engine };
}

/** What the flags say in place of a log, if there is none. */
function statedTraffic(paths: readonly string[], flags: TuneFlags): (StatedTraffic & { name: string }) | undefined {
  const { name = flags.dependency, p99, rate, errorRate } = flags;
  checkInput(paths, flags);
  if (paths.length > 0 || flags.prometheus !== undefined) {
    if ((p99 ?? rate ?? errorRate) === undefined) return undefined;
    throw new UsageError('--p99, --rate and --error-rate stand in for a log or metrics; leave out one or the other');
  }
  if (name === undefined || p99 === undefined || rate === undefined) {
    throw new UsageError(
      'give a log, --prometheus URL or, with neither at hand, all of: --name NAME --p99 300ms --rate 20',
    );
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
