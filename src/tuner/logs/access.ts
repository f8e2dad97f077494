const VERBS = {
  reads: 'get head options select show find list read fetch search query count scan exists mget hget hmget hgetall',
  writes:
    'post put patch delete insert update upsert merge replace create write save add remove set del mset hset setex hdel incr publish send',
} as const;

type Access = keyof typeof VERBS;

const ACCESS = new Map(
  (['reads', 'writes'] as const).flatMap((access) =>
    VERBS[access].split(' ').flatMap((verb): [string, Access][] => [
      [verb, access],
      [verb.toUpperCase(), access],
    ]),
  ),
);
const FIRST_WORD = /^[\s(]{0,100}([A-Z]{2,20}|[A-Za-z][a-z]{1,20})/;

/** Whether an HTTP method, a statement or an operation such as `getPrice` reads or writes, if its first word says. */
export function accessOf(action: string): Access | undefined {
  return ACCESS.get(action) ?? ACCESS.get(FIRST_WORD.exec(action)?.[1]?.toLowerCase() ?? '');
}
