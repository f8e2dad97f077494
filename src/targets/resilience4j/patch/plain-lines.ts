import { MODULES } from '../config/keys.ts';
import { relaxed } from '../config/property.ts';

// A service's file holds passwords beside its breakers, and what `tune` prints ends up in the logs of CI. A secret can
// have any name and any shape, so a line is shown only for what it is known to be.

const KNOWN_KEYS: ReadonlySet<string> = new Set(
  [...Object.values(MODULES).flatMap(({ keys }) => Object.keys(keys)), 'baseConfig'].map(relaxed),
);
const COMMENT = /(?:^\s*!|(?:^|\s)#).*/;
const ASSIGNMENT =
  /([^\s{},:=]+)(?:\s*[:=]\s*|\s+)(?:\[[\w\s.,$"']*\]|(?:&\S+ )?["']?(?:[\w.*-]+|\\)["']?)(?=[\s,}]|$)/g;
const OPENING_KEY = /[^\s{},:=]+:(?:\s+&[\w-]+)?\s*(?=\{|$)/g;
/** What may be left of a plain line: punctuation, a merge key, an alias, or an exception in a list. */
const REST = /^(?:[\s{},]|^---|<<: \*[\w-]+|^\s*- [\w.$]+(?:Exception|Error))*$/;
/** The value of a `.properties` line that goes on from the one before. */
const CONTINUED = /^\s*[\d.]+[a-z]{0,2}$/;
const HINTS_AT_SECRET = /pass|pwd|secret|token|key|credential|auth|[=@]|\S{24}/i;

/** Whether a line has nothing but keys and Resilience4j's values. A comment may be a setting that was taken out. */
export function isPlainLine(line: string): boolean {
  const rest = line
    .replace('\ufeff', '')
    .trimEnd()
    .replace(ASSIGNMENT, (whole, key: string) => (isKnown(key) ? '' : whole))
    .replace(OPENING_KEY, '');
  return !COMMENT.test(line) && REST.test(rest);
}

/** Whether a line that the patch changes may be shown. Its comment is about the value, unless it looks otherwise. */
export function isShowableChange(line: string): boolean {
  const [comment = ''] = COMMENT.exec(line) ?? [];
  const bare = line.replace(COMMENT, '').trimEnd();
  return !HINTS_AT_SECRET.test(comment) && (isPlainLine(bare) || CONTINUED.test(bare));
}

function isKnown(key: string): boolean {
  const last = relaxed(key.split('.').at(-1)?.replace(/["']/g, '') ?? '');
  return KNOWN_KEYS.has(last) || /timeout(?:ms|millis)?$/.test(last);
}
