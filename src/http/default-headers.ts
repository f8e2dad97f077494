import type { Dispatcher } from 'undici';
import { headerPairs } from './headers.ts';

/** What `fetch` fills in for a header that its caller left out. A default takes the place of such a value. */
const FILLED_IN: ReadonlyMap<string, RegExp> = new Map([
  ['accept', /^\*\/\*$/],
  ['accept-language', /^\*$/],
  ['accept-encoding', /^(?:br, )?gzip, deflate(?:, zstd)?$/],
  ['content-type', /^text\/plain;charset=UTF-8$/],
  ['user-agent', /^(?:node|undici)$/],
]);

/** Adds default headers to a request's own. `callerGave` tells whether the caller set a header, if that is known. */
export function withDefaults(
  own: Dispatcher.DispatchOptions['headers'],
  defaults: Readonly<Record<string, string | undefined>>,
  callerGave: (name: string) => boolean,
): string[] {
  // The schema has put the defaults' names in lower case.
  const added = new Map(headerPairs(defaults));
  const kept = headerPairs(own).filter(([spelling, value]) => {
    const name = spelling.toLowerCase();
    const givesWay = added.has(name) && FILLED_IN.get(name)?.test(String(value)) && !callerGave(name);
    if (!givesWay) added.delete(name);
    return !givesWay;
  });
  return [...kept, ...added].flat() as string[];
}
