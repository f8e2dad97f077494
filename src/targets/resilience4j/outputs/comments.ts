import { escaped, printable } from '../../../config/printable.ts';

const WIDTH = 100;

/** Any text as lines of YAML comment. */
export function yamlComment(text: string): string[] {
  return wrapped(text).map((line) => `# ${line}`);
}

/** Any text as lines of Java comment. Backslashes are doubled, since javac reads a Unicode escape even there. */
export function javaComment(text: string): string[] {
  return wrapped(text).map((line) => `// ${line.replaceAll('\\', '\\\\')}`);
}

function wrapped(text: string): string[] {
  // A YAML parser refuses these characters even in a comment.
  const safe = printable(text).replace(/[\ufffe\uffff\p{Cs}]/gu, escaped);
  return safe.match(new RegExp(`\\S.{0,${WIDTH}}(?= |$)|\\S+`, 'gu'))?.map((line) => line.trimEnd()) ?? [];
}
