import { at, CODE, type Trace, TraceBuilder } from '../trace.ts';
import { LogError, type LoggedCall } from './log-format.ts';

const MAX_DEPENDENCIES = 1000;
const MAX_CALLS = 50_000_000;
const MAX_NAME_LENGTH = 500;
const REGROUP = 'group the calls by another column with --dependency-column, or as one with --name';

/** One way that a dependency's name is written, and how often. */
interface Spelling {
  readonly builder: TraceBuilder;
  calls: number;
}

/** Sorts calls into one trace per dependency. */
export class CallSorter {
  private calls = 0;
  private readonly spellings = new Map<string, Spelling>();
  private readonly builders = new Map<string, TraceBuilder>();

  /** Unless `exact`, names that differ only in letter case, Unicode form or a closing full stop are one dependency. */
  add(name: string, exact: boolean, { startMs, durationMs, outcome, cooldownMs }: LoggedCall, path: string): void {
    const spelling = this.spellings.get(name) ?? this.addSpelling(name, exact, path);
    if (++this.calls > MAX_CALLS) throw new LogError(`${path}: over ${MAX_CALLS} calls in all; give a shorter period`);
    spelling.calls++;
    spelling.builder.add(startMs, durationMs, CODE[outcome]);
    if (cooldownMs !== undefined) spelling.builder.noteCooldown(startMs, cooldownMs);
  }

  /** The traces, the busiest first, each under its commonest spelling. */
  finish(timesAreEnds: boolean, warn: (warning: string) => void): Map<string, Trace> {
    const names = new Map<TraceBuilder, string>();
    for (const [name, { builder }] of [...this.spellings].sort(([, a], [, b]) => b.calls - a.calls)) {
      const usual = names.get(builder);
      if (usual === undefined) names.set(builder, name);
      else warn(`'${name}' is taken as another spelling of '${usual}'`);
    }
    const traces = [...names].map(([builder, name]): [string, Trace] => [name, builder.build()]);
    if (traces.filter(([, trace]) => spreadWholeSeconds(trace)).length > 0) {
      warn("times are in whole seconds, so each second's calls are taken as evenly spread over it");
    }
    for (const entry of timesAreEnds ? traces : []) entry[1] = fromEnds(entry[1]);
    return new Map(traces.sort(([a, first], [b, second]) => second.length - first.length || (a < b ? -1 : 1)));
  }

  private addSpelling(name: string, exact: boolean, path: string): Spelling {
    if (name.length > MAX_NAME_LENGTH)
      throw new LogError(`${path}: a name is over ${MAX_NAME_LENGTH} characters; ${REGROUP}`);
    if (this.spellings.size === MAX_DEPENDENCIES)
      throw new LogError(`${path}: over ${MAX_DEPENDENCIES} dependencies; ${REGROUP}`);
    const key = exact ? name : name.normalize('NFKC').toLowerCase().replace(/\.$/, '');
    const spelling = { builder: this.builders.get(key) ?? new TraceBuilder(), calls: 0 };
    this.builders.set(key, spelling.builder);
    this.spellings.set(name, spelling);
    return spelling;
  }
}

/** Left together, the calls of each whole second would look like a burst, and size the bulkhead for one. */
function spreadWholeSeconds({ startMs, length }: Trace): boolean {
  if (startMs.some((ms) => ms % 1000 !== 0)) return false;
  let spread = false;
  for (let from = 0, to = 1; from < length; from = to++) {
    const secondMs = at(startMs, from);
    while (startMs[to] === secondMs) to++;
    for (let index = from; index < to; index++) startMs[index] = secondMs + ((index - from) * 1000) / (to - from);
    spread ||= to - from > 1;
  }
  return spread;
}

function fromEnds({ startMs: endMs, durationMs, outcome, cooldownMs }: Trace): Trace {
  const builder = new TraceBuilder();
  for (const [index, code] of outcome.entries())
    builder.add(at(endMs, index) - at(durationMs, index), at(durationMs, index), code);
  return { ...builder.build(), cooldownMs };
}
