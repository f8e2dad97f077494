import { findProperty, idsOf, type PropertySource } from './property.ts';

/** What placeholders can refer to. */
export interface Scope {
  /** In falling precedence. */
  readonly sources: readonly PropertySource[];
  /** The build's properties, which Maven writes over `@name@`. */
  readonly maven?: ReadonlyMap<string, string> | undefined;
}

/** A text with its placeholders filled in, and the first of them; or what it would take to fill them. */
export type Resolved = { readonly text: string; readonly via?: string | undefined } | { readonly needs: string };

/** A placeholder with such a name is never resolved, so a secret can't reach a report. */
const SECRET = /passw|passphrase|pwd|secret|token|credential|(?:api|access|private)[-_.]?key/i;
const MAX_DEPTH = 20;
const MAX_LOOKUPS = 1000;

class Unresolved extends Error {}

/** Fills in `${name}`, `${name:default}` and `@name@`. The environment of this process is not the service's, so it is not read. */
export function resolveText(text: string, { sources, maven }: Scope): Resolved {
  let via: string | undefined;
  let lookups = 0;

  const fill = (value: string, depth: number): string => {
    const built = value.replace(/@([\w.-]+)@/g, (whole, name: string) => {
      const known = SECRET.test(name) ? undefined : maven?.get(name);
      if (known === undefined) throw new Unresolved(whole);
      via ??= whole;
      return known;
    });
    const start = built.indexOf('${');
    const [colon, end] = start < 0 ? [] : boundsOf(built, start + 2);
    if (end === undefined) return built;
    const name = fill(built.slice(start + 2, colon ?? end), depth + 1);
    const shown = `\${${/^[\w.[\]-]{1,200}$/.test(name) ? name : '…'}}`;
    if (SECRET.test(name) || depth > MAX_DEPTH || ++lookups > MAX_LOOKUPS) throw new Unresolved(shown);
    // Only a name in canonical form finds the other spellings.
    const found = /[A-Z_]/.test(name)
      ? sources.flat().find((each) => each.name === name)
      : findProperty(sources, idsOf(name));
    if (found === undefined && colon === undefined) throw new Unresolved(shown);
    via ??= found === undefined ? `the default of ${shown}` : shown;
    const inner = found?.text ?? built.slice((colon ?? end) + 1, end);
    return built.slice(0, start) + fill(inner, depth + 1) + fill(built.slice(end + 1), depth);
  };

  try {
    const filled = fill(text, 0);
    if (filled.startsWith('{cipher}') || filled.startsWith('ENC(')) return { needs: 'the decrypted value' };
    return filled.includes('{{') ? { needs: 'the rendered template' } : { text: filled, via };
  } catch (error) {
    if (error instanceof Unresolved) return { needs: `the value of ${error.message}` };
    throw error;
  }
}

/** Where a placeholder's own colon and closing brace are. */
function boundsOf(text: string, from: number): [colon?: number | undefined, end?: number] {
  let colon: number | undefined;
  for (let index = from, depth = 0; index < text.length; index++) {
    if (text[index] === '{') depth++;
    else if (text[index] === '}' && depth-- === 0) return [colon, index];
    else if (text[index] === ':' && depth === 0) colon ??= index;
  }
  return [];
}

/** A property's value as text, if it is there and can be resolved. */
export function textOf(scope: Scope, name: string): string | undefined {
  const property = findProperty(scope.sources, idsOf(name));
  const resolved = property && resolveText(property.text, scope);
  return resolved && 'text' in resolved ? resolved.text : undefined;
}
