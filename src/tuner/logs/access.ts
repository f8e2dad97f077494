const READING_VERBS =
  'get head options select show find list read fetch search query count scan exists describe lookup';
const REDIS_READS = 'mget hget hmget hgetall';

const READS: ReadonlySet<string> = new Set(
  `${READING_VERBS} ${REDIS_READS}`.split(' ').flatMap((verb) => [verb, verb.toUpperCase()]),
);
const FIRST_WORD = /^[\s(]{0,100}([A-Z]{2,20}|[A-Za-z][a-z]{1,20})/;
/** A name with a second verb, as `GetOrCreateCart` and `find_and_modify` have. */
const TWO_VERBS = /^\w{1,100}?(?:(?:Or|And)[A-Z]|_(?:or|and)_)/;

/** Whether the first word of an HTTP method, a statement or an operation such as `getPrice` says that it only reads. */
export function onlyReads(action: string): boolean {
  if (READS.has(action)) return true;
  return READS.has(FIRST_WORD.exec(action)?.[1]?.toLowerCase() ?? '') && !TWO_VERBS.test(action);
}
