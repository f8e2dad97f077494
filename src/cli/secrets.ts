import { isPair, isScalar, Lexer, parseAllDocuments, visit } from 'yaml';

// A report is passed around, so it shows a configuration only if that can hold no secret. A secret can have any name
// and any shape, so a value must be that of a known setting. A comment is free text, and can only be judged by its look.

/** A URL with a user, a password or a query, or a run of letters and digits as in a key or a webhook's path. */
const SECRET_SHAPE = /\/\/[^\s/]*@|\?[^\s=]+=|(?=(?:[a-z]*\d){2})(?=\d*[a-z])[a-z\d]{16}|[a-f\d]{8}(?:-[a-f\d]{4}){3}/i;
/** A word for a secret, or an option that may hold one and has been commented out. */
const SECRET_WORD =
  /passw|passphrase|pwd|secret|token|credential|bearer|authorization|cookie|(?:api|access|private)[-_. ]?key|(?:headers|tls|proxy|auth|pass|key)["']?\s*[:=]/i;

/** A value, or a comment, with the keys that lead to it. A comment has none. */
interface Part {
  readonly text: string;
  readonly path?: readonly string[];
}

/**
 * Whether a YAML configuration may hold a secret. `written` is the file as `tune` would write it by itself, and
 * `isPlainSetting` knows the keys whose values are no secret.
 */
export function mayHoldSecret(
  text: string,
  written: string,
  isPlainSetting: (path: readonly string[]) => boolean,
): boolean {
  const own = new Set(partsOf(written).map((part) => JSON.stringify(part)));
  return partsOf(text)
    .filter((part) => !own.has(JSON.stringify(part)))
    .some(({ text, path }) => SECRET_SHAPE.test(text) || (path ? !isPlainSetting(path) : SECRET_WORD.test(text)));
}

function partsOf(yaml: string): Part[] {
  const comments = [...new Lexer().lex(yaml)].filter((token) => token.startsWith('#'));
  const parts: Part[] = comments.map((comment) => ({ text: comment.trimEnd() }));
  for (const document of parseAllDocuments(yaml)) {
    visit(document, {
      Scalar(role, { source = '' }, ancestors): void {
        const path = ancestors.filter(isPair).map(({ key }) => (isScalar(key) ? String(key.source) : ''));
        // What a merge key brings in belongs to the map that has the key.
        if (role !== 'key') parts.push({ text: source, path: path.filter((key) => key !== '<<') });
      },
    });
  }
  return parts;
}
