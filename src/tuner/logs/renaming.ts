import { listed, quote } from '../../config/fields.ts';
import { detached } from './fields/names.ts';
import { LogError, type LogOptions } from './log-format.ts';

/** How many names' results are remembered. Any number of names may merge into one. */
const MAX_REMEMBERED = 10_000;
const PORT = /:\d+$/;

interface Mapping {
  readonly from: string;
  readonly to: string;
  readonly pattern: RegExp;
  used: boolean;
}

/** Why `from=to` is no mapping, as a sentence; `undefined` if it is one. */
export function faultOfMapping(from: string, to: unknown): string | undefined {
  if (from.trim() === '' || typeof to !== 'string' || to.trim() === '')
    return "Give the log's name and then yours, as in catalog.shop.svc.cluster.local=catalog.";
  if (to.split('*').length > from.split('*').length)
    return "Each * in your name stands for one in the log's, as in *.shop.svc.cluster.local=*.";
  return undefined;
}

/** Maps a log's names of dependencies to the user's own, as `--rename` says. */
export class Renaming {
  private readonly mappings: readonly Mapping[];
  private readonly results = new Map<string, string | undefined>();

  constructor(rename: NonNullable<LogOptions['rename']>) {
    if (typeof rename !== 'object' || Array.isArray(rename))
      throw new LogError("rename must map the log's names to yours, as in { 'catalog.internal': 'catalog' }");
    const mappings = Object.entries(rename).map(([from, to]): Mapping => {
      const fault = faultOfMapping(from, to);
      if (fault !== undefined) throw new LogError(`rename: ${quote(from)} can't become ${quote(to)}. ${fault}`);
      const source = from.replace(/[\\^$.+?()[\]{}|]/g, '\\$&').replaceAll('*', '(.*?)');
      return { from, to, pattern: new RegExp(`^${source}$`, 'is'), used: false };
    });
    // A whole name outranks any pattern, so that it can be a pattern's exception.
    this.mappings = mappings.sort((a, b) => Number(a.from.includes('*')) - Number(b.from.includes('*')));
  }

  /** The user's name for one of the log's; `undefined` if no mapping matches it, with or without its port. */
  nameFor(logged: string): string | undefined {
    if (this.results.has(logged)) return this.results.get(logged);
    const name = this.map(logged);
    if (this.results.size < MAX_REMEMBERED) this.results.set(detached(logged), name);
    return name;
  }

  /** A warning for each mapping that renamed nothing. */
  warnings(): string[] {
    const names = listed(this.results.keys());
    return this.mappings
      .filter(({ used }) => !used)
      .map(({ from }) => `--rename ${quote(from)} matches nothing that is left to rename; the log has ${names}`);
  }

  private map(logged: string): string | undefined {
    for (const mapping of this.mappings) {
      const match = mapping.pattern.exec(logged) ?? mapping.pattern.exec(logged.replace(PORT, ''));
      if (match === null) continue;
      mapping.used = true;
      let star = 0;
      return mapping.to.replaceAll('*', () => match[++star] ?? '') || undefined;
    }
    return undefined;
  }
}
