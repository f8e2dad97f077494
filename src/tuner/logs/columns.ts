import { quote } from '../../config/fields.ts';
import { LogError, type LogOptions, type Unit } from './log-format.ts';

/** What a column can hold. */
export type Role = 'time' | 'duration' | 'status' | 'dependency';

/** The names that each role goes by, without case, punctuation or unit. The first is the plain log's own, and wins. */
const USUAL_NAMES: Readonly<Record<Role, readonly string[]>> = {
  time: ['timestamp', 'time', 't', 'ts', 'start', 'starttime', 'startedat', 'datetime'],
  duration: ['duration', 'latency', 'elapsed', 'responsetime'],
  status: ['status', 'statuscode', 'httpstatus', 'responsecode', 'outcome', 'success'],
  dependency: ['dependency', 'upstream'],
};

const UNIT_WORDS: Readonly<Record<Unit, RegExp>> = {
  s: /^(?:s|secs?|seconds?)$/,
  ms: /^(?:ms|msecs?|millis|milliseconds?)$/,
  us: /^(?:[uµμ]s|usecs?|micros|microseconds?)$/,
  ns: /^(?:ns|nanos|nanoseconds?)$/,
};

/** The unit that a word such as `ms` or `seconds` names. */
export function unitOfWord(word: string): Unit | undefined {
  return (Object.keys(UNIT_WORDS) as Unit[]).find((unit) => UNIT_WORDS[unit].test(word.toLowerCase()));
}

/** A heading without its case and punctuation, and the unit at its end: `Duration (ms)` is `duration` in `ms`. */
export function parseHeading(heading: string): { name: string; unit: Unit | undefined } {
  const words =
    heading
      .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu) ?? [];
  const unit = words.length > 1 ? unitOfWord(words.at(-1) ?? '') : undefined;
  const name = (unit === undefined ? words : words.slice(0, -1)).join('');
  return name === 'durationms' ? { name: 'duration', unit: 'ms' } : { name, unit };
}

function candidates(role: Role, headings: readonly string[], options: LogOptions): number[] {
  const where = (test: (heading: string) => boolean): number[] =>
    headings.flatMap((heading, index) => (test(heading) ? [index] : []));
  const named = options[`${role}Column`];
  if (named !== undefined) {
    const exact = where((heading) => heading === named);
    return exact.length > 0 ? exact : where((heading) => heading.toLowerCase() === named.trim().toLowerCase());
  }
  const own = where((heading) => parseHeading(heading).name === USUAL_NAMES[role][0]);
  return own.length > 0 ? own : where((heading) => USUAL_NAMES[role].includes(parseHeading(heading).name));
}

/** How many of a call's time, duration and status these headings seem to hold. */
export function rolesFound(headings: readonly string[], options: LogOptions): number {
  return (['time', 'duration', 'status'] as const).filter((role) => candidates(role, headings, options).length > 0)
    .length;
}

/** The index of a role's column; -1 if there is no dependency column and none was asked for. `where` is `file:line`. */
export function findColumn(role: Role, headings: readonly string[], options: LogOptions, where: string): number {
  const [first, ...others] = candidates(role, headings, options);
  const flag = `--${role}-column`;
  const named = options[`${role}Column`];
  if (first !== undefined && others.length === 0) return first;
  if (first !== undefined) {
    const rivals = [first, ...others].map((index) => quote(headings[index]));
    const fix = new Set(rivals).size === 1 ? 'rename all but one' : `choose one with ${flag}`;
    throw new LogError(`${where}: the ${role} could be in ${rivals.join(' or ')}; ${fix}`);
  }
  if (role === 'dependency' && named === undefined) return -1;
  const problem = named === undefined ? `no column is known to hold the ${role}` : `there is no column ${quote(named)}`;
  const listed = headings.filter(Boolean).slice(0, 30).map(quote).join(', ');
  throw new LogError(`${where}: ${problem}; give ${flag} one of ${listed}`);
}
