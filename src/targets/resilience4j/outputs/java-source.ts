/** One top-level Java type. */
export interface JavaSource {
  readonly type: string;
  readonly about: string;
  /** What the code may need. Only those that it names are imported. */
  readonly imports: readonly string[];
  readonly code: string;
}

/** The text of a type's file. */
export function javaText(javaPackage: string, { imports, code }: JavaSource): string {
  const words = new Set(code.replace(/"(?:[^"\\\n]|\\.)*"|\/\/.*|\/\*[\s\S]*?\*\//g, '').match(/\w+/g));
  const used = [...new Set(imports)].filter((name) => words.has(name.slice(name.lastIndexOf('.') + 1))).sort();
  const groups = [true, false].map((isStatic) =>
    used.filter((name) => name.startsWith('static ') === isStatic).map((name) => `import ${name};`),
  );
  const parts = [`package ${javaPackage};`, ...groups.map((lines) => lines.join('\n')), code.trim()];
  return `${parts.filter((part) => part !== '').join('\n\n')}\n`;
}

/** Lines as one text, each this many levels in. */
export function indented(levels: number, lines: readonly string[]): string {
  return lines.map((line) => (line === '' ? '' : '    '.repeat(levels) + line)).join('\n');
}

/** Milliseconds as a Java expression. */
export function javaDuration(ms: number): string {
  if (ms === 0) return 'Duration.ZERO';
  if (!Number.isInteger(ms)) return `Duration.ofNanos(${Math.round(ms * 1e6)}L)`;
  return ms % 1000 === 0 ? `Duration.ofSeconds(${ms / 1000})` : `Duration.ofMillis(${ms})`;
}

/** A percentage as a Java `float`. */
export function javaFloat(value: number): string {
  return Number.isInteger(value) ? `${value}` : `${value}f`;
}

const RESERVED = new Set(
  `_ abstract assert boolean break byte case catch char class const continue default do double else enum extends false
  final finally float for goto if implements import instanceof int interface long native new null package private
  protected public return short static strictfp super switch synchronized this throw throws transient true try void
  volatile while`.split(/\s+/),
);

/** Whether classes can be written in a package of this name. */
export function isJavaPackage(name: string): boolean {
  const parts = name.split('.');
  return parts[0] !== 'java' && parts.every((part) => /^[a-z_]\w*$/i.test(part) && !RESERVED.has(part));
}
