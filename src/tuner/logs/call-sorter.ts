import { stripVTControlCharacters } from 'node:util';
import type { Detail } from '../../core/verdict.ts';
import {
  at,
  CODE,
  detailAt,
  isGood,
  NO_OPERATION,
  REFUSED_BY_POLICY,
  type Trace,
  TraceBuilder,
  type Usage,
} from '../base/trace.ts';
import { onlyReads } from './access.ts';
import { shareable } from './fields/names.ts';
import { grpcMethodOf, methodIn, operationName } from './fields/operation-name.ts';
import { InstanceNumbers } from './instance-numbers.ts';
import { KeyNumbers } from './key-numbers.ts';
import { LogError, type LoggedCall } from './log-format.ts';
import { OperationNumbers } from './operation-numbers.ts';
import type { Renaming } from './renaming.ts';
import { withoutStrayTimes } from './stray-times.ts';

const MAX_DEPENDENCIES = 1000;
const MAX_CALLS = 50_000_000;
const MAX_NAME_LENGTH = 500;
const REGROUP = 'group the calls by another column with --dependency-column, or as one with --name';

/** One dependency's calls so far. */
interface Group {
  readonly starts: TraceBuilder;
  /**
   * Calls whose time is the whole second in which they ended. `finish` spreads them over that second, and then derives
   * their starts.
   */
  readonly ends: TraceBuilder;
  readonly usage: { -readonly [Kind in keyof Usage]: number };
  readonly operations: OperationNumbers;
  readonly instances: InstanceNumbers;
}

/** One way that a dependency's name is written, and how often. */
interface Spelling {
  readonly group: Group;
  calls: number;
}

const TOO_MANY_REQUESTS: Detail = { status: 429 };
const THROTTLED: Detail = { throttled: true };
const SAYS_429 = /^(?:http\s*)?429\b/i;

/** Sorts calls into one trace per dependency. */
export class CallSorter {
  private calls = 0;
  private readonly spellings = new Map<string, Spelling>();
  private readonly groups = new Map<string, Group>();
  private readonly keys = new KeyNumbers();
  private readonly renaming: Renaming | undefined;

  constructor(renaming?: Renaming) {
    this.renaming = renaming;
  }

  /**
   * Adds a call. Unless `exact`, the name is stripped of private parts by `shareable`, and names that differ only in
   * letter case, Unicode form, terminal colours, NUL padding or a final dot are one dependency.
   */
  add(name: string, exact: boolean, call: LoggedCall, path: string): void {
    const spelling = this.find(name, exact, path);
    if (++this.calls > MAX_CALLS) throw new LogError(`${path}: over ${MAX_CALLS} calls in all; give a shorter period`);
    spelling.calls++;
    const { starts, ends, usage, operations, instances } = spelling.group;
    const code = call.byPolicy ? REFUSED_BY_POLICY : CODE[call.outcome];
    const grpcMethod = call.operation ? grpcMethodOf(call.operation) : undefined;
    const builder = call.endSecond ? ends : starts;
    const detail = call.detail ?? (code === CODE.failure ? detailOfFailure(call) : undefined);
    builder.add(call.timeMs, call.durationMs, code, this.keys.numberOf(call.key), detail);
    builder.label(operationNumber(operations, call, grpcMethod), instances.numberOf(call.instance, path));
    if (call.cooldownMs !== undefined) starts.noteCooldown(call.timeMs, call.cooldownMs);
    countUsage(usage, call, grpcMethod);
  }

  /** The traces, the busiest first, each under its commonest spelling. */
  finish(warn: (warning: string) => void): Map<string, Trace> {
    const names = new Map<Group, string>();
    for (const [name, { group }] of [...this.spellings].sort(([, a], [, b]) => b.calls - a.calls)) {
      const usual = names.get(group);
      if (usual === undefined) names.set(group, name);
      else warn(`'${name}' is taken as another spelling of '${usual}'`);
    }
    const spread = (builder: TraceBuilder): Trace => {
      const trace = builder.build();
      if (!spreadWholeSeconds(trace)) return trace;
      warn("times are in whole seconds, so each second's calls are taken as evenly spread over it");
      return { ...trace, wholeSeconds: true };
    };
    const traces = [...names].map(([{ starts, ends, usage, operations, instances }, name]): [string, Trace] => {
      const ended = spread(ends);
      const { length, startMs: endMs, durationMs, outcome, operation, instance, wholeSeconds } = ended;
      for (let index = 0; index < length; index++) {
        const ms = at(durationMs, index);
        starts.add(at(endMs, index) - ms, ms, at(outcome, index), undefined, detailAt(ended, index));
        starts.label(operation?.[index], instance?.[index]);
      }
      const all = length > 0 ? { ...starts.build(), wholeSeconds } : spread(starts);
      const trace = withoutStrayTimes(name, all, warn);
      return [name, { ...trace, ...operations.finish(trace), ...instances.finish(trace), usage }];
    });
    return new Map(traces.sort(([a, first], [b, second]) => second.length - first.length || (a < b ? -1 : 1)));
  }

  private find(logged: string, exact: boolean, path: string): Spelling {
    const known = this.renaming === undefined ? this.spellings.get(logged) : undefined;
    if (known !== undefined) return known;
    const name = exact ? logged : shareable(logged);
    const renamed = name.length > MAX_NAME_LENGTH ? undefined : this.renaming?.nameFor(name);
    return this.spellingOf(renamed ?? name, exact, path);
  }

  private spellingOf(name: string, exact: boolean, path: string): Spelling {
    const known = this.spellings.get(name);
    if (known !== undefined) return known;
    if (name.length > MAX_NAME_LENGTH)
      throw new LogError(`${path}: a name is over ${MAX_NAME_LENGTH} characters; ${REGROUP}`);
    if (this.spellings.size === MAX_DEPENDENCIES)
      throw new LogError(`${path}: over ${MAX_DEPENDENCIES} dependencies; ${REGROUP}`);
    const key = exact
      ? name
      : stripVTControlCharacters(name)
          .normalize('NFKC')
          .toLowerCase()
          .replace(/\.$|\0/g, '');
    const group = this.groups.get(key) ?? {
      starts: new TraceBuilder(),
      ends: new TraceBuilder(),
      usage: { reads: 0, writes: 0, http: 0, other: 0 },
      operations: new OperationNumbers(),
      instances: new InstanceNumbers(),
    };
    const spelling = { group, calls: 0 };
    this.groups.set(key, group);
    this.spellings.set(name, spelling);
    return spelling;
  }
}

function operationNumber(operations: OperationNumbers, call: LoggedCall, grpcMethod: string | undefined): number {
  if (!call.operation) return NO_OPERATION;
  const ownName = call.ownOperation ? call.operation : grpcMethod;
  const name = ownName ?? operationName(call.operation, call.action ?? '');
  if (name === '' || name.length > MAX_NAME_LENGTH) return NO_OPERATION;
  return operations.numberOf(name, ownName !== undefined, isGood(CODE[call.outcome]) ? call.durationMs : undefined);
}

/** To a proxy every gRPC call is a POST over HTTP, so the method's own name decides. */
function countUsage(usage: Group['usage'], call: LoggedCall, grpcMethod: string | undefined): void {
  const protocol = grpcMethod === undefined ? call.protocol : 'other';
  const action = grpcMethod?.slice(grpcMethod.indexOf('/') + 1) || call.action || methodIn(call.operation);
  if (protocol !== undefined) usage[protocol]++;
  if (action) usage[onlyReads(action) ? 'reads' : 'writes']++;
}

/**
 * If all times are whole seconds, spreads each second's calls evenly over it, in place, so that they don't look like
 * one burst. Returns whether any call moved.
 */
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

function detailOfFailure({ status = '', throttled }: LoggedCall): Detail | undefined {
  if (SAYS_429.test(status)) return TOO_MANY_REQUESTS;
  return throttled ? THROTTLED : undefined;
}
