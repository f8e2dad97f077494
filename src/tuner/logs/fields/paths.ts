import { detached } from './names.ts';

// Operations' names end up in files that people commit, so a path keeps only the segments that read like a route's.

/** What stands for a segment that varies from call to call. */
export const ID = ':id';

const MAX_SEGMENTS = 10;
const MAX_WORD_LENGTH = 40;

const setOf = (text: string): ReadonlySet<string> => new Set(text.split(/\s+/));

/** Segments after which comes a person's or a customer's name, or a secret. They match in the plural too. */
const BEFORE_PRIVATE = setOf(`u user username account profile member customer client people person author owner employee
  patient student contact follower following friend tenant org organization organisation company companies team
  workspace namespace repo home mailbox email token key apikey secret session invite invitation reset reset-password
  password-reset verify confirm activate unsubscribe share hook webhook`);

/** Words that routes use beside ids, as in `/users/search`, and that are nobody's name. */
const ROUTE_WORDS = setOf(`me self current all new list search query find lookup count create update edit delete add
  remove export import report download upload bulk batch sync refresh generate render login logout register signup
  password email verify confirm reset invite token session status health stats summary history settings preferences
  profile admin api user account customer order item invoice payment balance detail info validate`);

/** A route's own placeholder: `:sku`, `{sku}`, `${sku}`, `<sku>`, `[sku]` or `*`. */
const PLACEHOLDER = /^(?::[a-z_]\w*|\$?\{\w*\}|<[\w:]+>|\[[a-z]+\]|\*\*?)$/i;
const VERSION = /^v\d{1,2}(?:\.\d{1,2})?(?:(?:alpha|beta)\d?)?$/i;
/** Words in any usual spelling: `price-list`, `_search`, `chat.postMessage`, `GetStock`, `oauth2`. */
const WORDS = /^[_.$]?(?:\p{L}{1,30}\d{0,2}(?:[-_.](?!$)|$))+$/u;
/** What random letters have and words don't: a very long run, many changes of case, or only hex digits. */
const RANDOM = /[a-z]{20}|[A-Z]{8}|(?:[A-Z][a-z]?){3}[A-Z][a-z]?(?:[A-Z]|$)|^[a-f\d-]{8,}$|^[sprw]k[-_]|^gh[a-z]_|^xox/;

function isIn(words: ReadonlySet<string>, segment: string): boolean {
  const word = segment.toLowerCase();
  return words.has(word) || (word.endsWith('s') && words.has(word.slice(0, -1)));
}

/** Whether a segment belongs to a route wherever it stands: it is empty, a placeholder, a version or a usual word. */
export function isRouteWord(segment: string): boolean {
  if (segment === '' || PLACEHOLDER.test(segment) || VERSION.test(segment)) return true;
  return isIn(ROUTE_WORDS, segment.replace(/^_|\.(?:json|xml|csv|pdf|zip)$/g, ''));
}

/** Most ids have three digits in a row, and no route's word has. */
const NUMBERED = /\/[^/]*\d{3}[^/]*/g;
const MAX_REMEMBERED = 5000;
/** Without their numbered segments, a log's paths are few, so each is worked out once. */
const templates = new Map<string, string>();

/** A path without its query, and with `:id` for each segment whose spelling or place shows that it is no route's. */
export function templateOf(path: string): string {
  const end = path.search(/[?#;]/);
  const rough = (end === -1 ? path : path.slice(0, end)).replace(NUMBERED, `/${ID}`);
  let template = templates.get(rough);
  if (template === undefined) {
    if (templates.size === MAX_REMEMBERED) templates.clear();
    template = bySegment(rough);
    templates.set(detached(rough), template);
  }
  return template;
}

function bySegment(path: string): string {
  const segments = path.split('/', MAX_SEGMENTS + 1);
  if (segments.length > 2 && segments.at(-1) === '') segments.pop();
  let isPrivate = false;
  return segments
    .map((segment) => {
      const kept = segment.length <= MAX_WORD_LENGTH && (isRouteWord(segment) || (!isPrivate && isWord(segment)));
      isPrivate = kept && isIn(BEFORE_PRIVATE, segment);
      return kept ? segment : ID;
    })
    .join('/');
}

function isWord(segment: string): boolean {
  return WORDS.test(segment) && !RANDOM.test(segment);
}
