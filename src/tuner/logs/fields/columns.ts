import { quote } from '../../../config/fields.ts';
import { type Fields, LogError, type LogOptions, NO_COLUMN, type Unit } from '../log-format.ts';

/** What a column holds. Each role has a flag, such as `--time-column`. */
export type Role = 'time' | 'duration' | 'status' | 'dependency';

const MAX_CHOICES = 30;
const NO_DURATION = /status|code|bytes|size|length|port|id$|connection|version|^(?:msec|ts|@?time(?:stamp)?|level)$/i;

const words = (text: string): readonly string[] => text.split(' ');
const ENDS = words('end endtime endtimestamp endts ended endedat finishtime finished finishedat completedat');

/**
 * The usual headings for each role, without case, punctuation or unit. They are in ranks, and the first rank with a
 * match decides.
 */
const USUAL_NAMES: Readonly<Record<Role, readonly (readonly string[])[]>> = {
  time: [
    ['timestamp'],
    words('time t ts start starttime starttimestamp startts started startedat startutc datetime'),
    words('eventtime timegenerated requestedat createdat timestamputc timeutc epoch date'),
    ENDS,
  ],
  duration: [
    ['duration'],
    words('latency elapsed responsetime elapsedtime timetaken took dur requestduration requestlatency'),
    words('requesttime reqtime totaltime rt rtt'),
    ['apptime'],
  ],
  status: [
    ['status'],
    words('statuscode httpstatus httpstatuscode httpcode responsecode responsestatus outcome success'),
    words('responsestatuscode resultcode downstreamstatus scstatus elbstatuscode'),
    words('code result ok'),
    words('grpcstatus grpcstatuscode grpccode rpcgrpcstatuscode'),
  ],
  dependency: [['dependency'], words('upstream dependencyname upstreamname peerservice targetservice')],
};

const UNIT_WORDS: Readonly<Record<Unit, RegExp>> = {
  s: /^(?:s|secs?|seconds?)$/,
  ms: /^(?:ms|msecs?|millis?|millisecs?|milliseconds?)$/,
  us: /^(?:[uµμ]s|usecs?|micros?|microsecs?|microseconds?)$/,
  ns: /^(?:ns|nanos?|nanoseconds?)$/,
};

/** The unit that a word such as `ms` or `seconds` names. */
export function unitOfWord(word: string): Unit | undefined {
  return (Object.keys(UNIT_WORDS) as Unit[]).find((unit) => UNIT_WORDS[unit].test(word.toLowerCase()));
}

/** A heading without its case and punctuation, and the unit at its end: `Duration (ms)` is `duration` in `ms`. */
export function parseHeading(heading: string): { name: string; unit: Unit | undefined } {
  const parts =
    heading
      .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu) ?? [];
  const unit = parts.length > 1 ? unitOfWord(parts.at(-1) ?? '') : undefined;
  const name = (unit === undefined ? parts : parts.slice(0, -1)).join('').replace(/(?<=time)unix(?:nano)?$/, '');
  return name === 'durationms' ? { name: 'duration', unit: 'ms' } : { name, unit };
}

/** Whether a heading says that its times are ends. */
export function namesAnEnd(heading: string): boolean {
  return ENDS.includes(parseHeading(lastPart(heading)).name);
}

/** A nested key's last part: `status_code` for `http.response.status_code`. */
export function lastPart(heading: string): string {
  return heading.slice(heading.lastIndexOf('.') + 1);
}

/** The columns that have one of these names. */
export function columnsNamed(names: readonly string[], headings: readonly string[]): number[] {
  return headings.flatMap((heading, index) => (names.includes(parseHeading(heading).name) ? [index] : []));
}

/**
 * The columns that match the first rank with any match. If no whole heading matches, nested keys such as
 * `http.response.status_code` are matched by their last part.
 */
export function bestColumns(ranks: readonly (readonly string[])[], headings: readonly string[]): number[] {
  for (const names of [headings, headings.map(lastPart)]) {
    const parsed = names.map((heading) => parseHeading(heading).name);
    const rank = ranks.find((usual) => parsed.some((name) => usual.includes(name)));
    if (rank !== undefined) return columnsNamed(rank, names);
  }
  return [];
}

function candidates(role: Role, headings: readonly string[], options: LogOptions): number[] {
  const named = options[`${role}Column`];
  if (role === 'status' && named === NO_COLUMN) return [];
  return named === undefined ? bestColumns(USUAL_NAMES[role], headings) : columnsHeaded(named, headings);
}

function columnsHeaded(named: string, headings: readonly string[]): number[] {
  const where = (test: (heading: string) => boolean): number[] =>
    headings.flatMap((heading, index) => (test(heading) ? [index] : []));
  const exact = where((heading) => heading === named);
  return exact.length > 0 ? exact : where((heading) => heading.toLowerCase() === named.trim().toLowerCase());
}

/** The index of the column that `--operation-column` or `--instance-column` names; -1 if it names none. */
export function askedColumn(
  role: 'operation' | 'instance',
  headings: readonly string[],
  options: LogOptions,
  where: string,
): number {
  const named = options[`${role}Column`] ?? NO_COLUMN;
  const [column] = named === NO_COLUMN ? [-1] : columnsHeaded(named, headings);
  if (column !== undefined) return column;
  throw new LogError(`${where}: there is no column ${quote(named)}; ${chooseFrom(`--${role}-column`, headings)}`);
}

/** Whether some column seems to hold a role. */
export function hasColumn(role: Role, headings: readonly string[], options: LogOptions): boolean {
  return candidates(role, headings, options).length > 0;
}

/** How many of a call's time, duration and status these headings seem to hold. */
export function rolesFound(headings: readonly string[], options: LogOptions): number {
  return (['time', 'duration', 'status'] as const).filter((role) => hasColumn(role, headings, options)).length;
}

/** The index of a role's column; -1 for a dependency that has none, or a status that the user says has none. `where` is `file:line`. */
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
  if (role === 'dependency' ? named === undefined : role === 'status' && named === NO_COLUMN) return -1;
  const problem = named === undefined ? `no column is known to hold the ${role}` : `there is no column ${quote(named)}`;
  const orNone = role === 'status' ? `; if all the calls succeeded, give ${flag} ${NO_COLUMN}` : '';
  throw new LogError(`${where}: ${problem}; ${chooseFrom(flag, headings)}${orNone}`);
}

/** Tells the user which names a flag can take. */
export function chooseFrom(flag: string, names: readonly string[]): string {
  const all = names.filter(Boolean);
  const more = all.length > MAX_CHOICES ? ` and ${all.length - MAX_CHOICES} more` : '';
  return `give ${flag} one of ${all.slice(0, MAX_CHOICES).map(quote).join(', ')}${more}`;
}

/** Whether an entry has a number under a key that isn't known to hold something else, and so may have a duration. */
export function mayHoldDuration(entry: Fields): boolean {
  return Object.entries(entry).some(([key, value]) => {
    if (typeof value === 'object' && value !== null) return mayHoldDuration(value as Fields);
    return (
      /dur|latency|elapsed|took|(?:resp|req|upstream).*time/i.test(key.slice(0, 100)) ||
      (!NO_DURATION.test(key) && /^\d+(?:\.\d+)? ?[a-zµ]{0,2}$/.test(String(value)))
    );
  });
}
