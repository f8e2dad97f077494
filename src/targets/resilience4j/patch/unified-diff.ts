const CONTEXT = 3;

/** One line of a diff, with its own line end. */
interface Line {
  readonly mark: ' ' | '-' | '+';
  readonly text: string;
}

/** A range of a diff's lines. */
interface Hunk {
  from: number;
  to: number;
}

/**
 * The unified diff from the first version of a file to the last, or `''` if they are the same. Each version must differ
 * from the one before in one place, so no search for matching lines is needed. Its context has only lines that `mayShow` passes.
 */
export function unifiedDiff(
  path: string,
  versions: readonly string[],
  mayShow: (line: string) => boolean = () => true,
): string {
  const lines = marked(versions.map((text) => text.match(/[^\n]*\n|[^\n]+/g) ?? []));
  const hunks = hunksOf(lines, mayShow);
  const body = hunks.flatMap(({ from, to }) => {
    const [above, own] = [lines.slice(0, from), lines.slice(from, to)];
    const span = (other: Line['mark']): string => {
      const count = (some: readonly Line[]): number => some.filter(({ mark }) => mark !== other).length;
      // A span of no lines is numbered by the line before it.
      return `${count(above) + Math.min(1, count(own))},${count(own)}`;
    };
    const shown = own.map(
      ({ mark, text }) => mark + text + (text.endsWith('\n') ? '' : '\n\\ No newline at end of file\n'),
    );
    return [`@@ -${span('+')} +${span('-')} @@\n`, ...shown];
  });
  // With a `diff --git` line, Git would take the path from the repository's root, and skip the file in a subfolder.
  return hunks.length === 0 ? '' : `--- ${header(`a/${path}`)}\n+++ ${header(`b/${path}`)}\n${body.join('')}`;
}

function hunksOf(lines: readonly Line[], mayShow: (line: string) => boolean): Hunk[] {
  const isHidden = (line: Line | undefined): boolean => line?.mark === ' ' && !mayShow(line.text);
  const changes: Hunk[] = [];
  for (const [index, { mark }] of lines.entries()) {
    if (mark === ' ') continue;
    const last = changes.at(-1);
    if (last !== undefined && index - last.to <= 2 * CONTEXT && !lines.slice(last.to, index).some(isHidden))
      last.to = index + 1;
    else changes.push({ from: index, to: index + 1 });
  }
  return changes.map(({ from, to }) => {
    const shown = (near: readonly Line[]): number => (near.some(isHidden) ? near.findIndex(isHidden) : CONTEXT);
    const after = shown(lines.slice(to, to + CONTEXT));
    // `patch` takes a hunk with less context on one side to be at that end of the file, so both sides get the same.
    const context = Math.min(after, shown(lines.slice(Math.max(0, from - CONTEXT), from).reverse()));
    return { from: Math.max(0, from - context), to: to + context };
  });
}

function marked([first = [], ...later]: readonly string[][]): Line[] {
  // For each line of the newest version, its index in the first, unless it is new.
  const origins: (number | undefined)[] = first.map((_, index) => index);
  let last = first;
  for (const next of later) {
    const shorter = Math.min(last.length, next.length);
    let [head, tail] = [0, 0];
    while (head < shorter && last[head] === next[head]) head++;
    while (head + tail < shorter && last.at(-1 - tail) === next.at(-1 - tail)) tail++;
    origins.splice(head, last.length - head - tail, ...new Array<undefined>(next.length - head - tail));
    last = next;
  }
  const lines: Line[] = [];
  let [old, added] = [0, [] as Line[]];
  const catchUp = (origin: number): void => {
    lines.push(...first.slice(old, origin).map((text): Line => ({ mark: '-', text })), ...added);
    [old, added] = [origin + 1, []];
  };
  for (const [index, text] of last.entries()) {
    const origin = origins[index];
    if (origin === undefined) added.push({ mark: '+', text });
    else {
      catchUp(origin);
      lines.push({ mark: ' ', text });
    }
  }
  catchUp(first.length);
  return lines;
}

/** Any name but a plain one is quoted as in C, which both programs read. */
function header(name: string): string {
  if (/^[\w./@+-]+$/.test(name)) return name;
  const spelt = [...Buffer.from(name)].map((byte) => {
    const character = String.fromCharCode(byte);
    return /[ -~]/.test(character) && !/["\\]/.test(character) ? character : `\\${byte.toString(8).padStart(3, '0')}`;
  });
  return `"${spelt.join('')}"`;
}
