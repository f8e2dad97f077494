import { dirname } from 'node:path';
import type { ProjectFile } from '../../../lint/project-files.ts';
import type { HttpClient } from '../config/exceptions.ts';
import type { JavaField, JavaFile, JavaType } from './java-file.ts';

/** Only files that match this are parsed up front. Others are parsed when one of their types is looked up. */
export const GUARDED_CODE =
  /@(?:\w+\.)*(?:CircuitBreaker|Retry|Bulkhead|TimeLimiter|RateLimiter)\b|CircuitBreakerFactory/;

/** The patterns that show each HTTP client in use, on a line that is not a comment. */
const CLIENT_NAMES: Readonly<Record<HttpClient, RegExp>> = {
  RestClient: /^(?![ \t]*[/*]).*\bRest(?:Client|Template)\b/m,
  WebClient: /^(?![ \t]*[/*]).*\bWebClient\b/m,
  Feign: /^(?![ \t]*[/*]).*@FeignClient\b/m,
};
const MAX_DEPTH = 10;

/** Parses a file, once. */
export type JavaReader = (file: ProjectFile) => JavaFile | undefined;

/** A type, and the file that declares it. */
export interface Declared {
  readonly type: JavaType;
  readonly file: JavaFile;
}

interface Ancestry {
  readonly known: readonly Declared[];
  readonly foreign: readonly string[];
}

/** The sources of one application. Types are looked up by name, and parsed only then. */
export class JavaSources {
  readonly files: readonly ProjectFile[];
  readonly #all: readonly ProjectFile[];
  readonly #read: JavaReader;
  readonly #mentioned = new Map<string, string[]>();
  readonly #ancestries = new Map<JavaType, Ancestry>();
  readonly #used = new Map<string, boolean>();

  /** `libraries` is the project's code outside any application, which this one may use. */
  constructor(files: readonly ProjectFile[], read: JavaReader, libraries: readonly ProjectFile[] = []) {
    this.files = files;
    this.#all = [...new Set([...files, ...libraries])];
    this.#read = read;
  }

  /** The parsed files that match `GUARDED_CODE`. */
  guarded(): JavaFile[] {
    return this.files
      .filter(({ name, text }) => name.endsWith('.java') && GUARDED_CODE.test(text))
      .flatMap((file) => this.#read(file) ?? []);
  }

  /** Whether `pattern` occurs in any source file, or in any of `paths` if given. Comments count too. */
  mentions(pattern: RegExp, paths?: readonly string[]): boolean {
    const found =
      this.#mentioned.get(String(pattern)) ??
      this.files.filter(({ text }) => pattern.test(text)).map(({ path }) => path);
    this.#mentioned.set(String(pattern), found);
    return found.some((path) => paths?.includes(path) ?? true);
  }

  /** Its own files, and then those of the project's libraries. */
  withLibraries(): readonly ProjectFile[] {
    return this.#all;
  }

  /** Whether `pattern` occurs in its own code or a library's. It is for things whose mere presence leaves a doubt. */
  mayUse(pattern: RegExp): boolean {
    const found = this.#used.get(String(pattern)) ?? this.#all.some(({ text }) => pattern.test(text));
    this.#used.set(String(pattern), found);
    return found;
  }

  /** The parsed files that contain all of these texts. */
  parsedWith(...parts: string[]): JavaFile[] {
    return this.#all
      .filter(({ name, text }) => name.endsWith('.java') && parts.every((part) => text.includes(part)))
      .flatMap((file) => this.#read(file) ?? []);
  }

  /** The HTTP clients that the sources name, or these files. */
  clients(paths?: readonly string[]): HttpClient[] {
    return (Object.keys(CLIENT_NAMES) as HttpClient[]).filter((client) => this.mentions(CLIENT_NAMES[client], paths));
  }

  /** The type that a file means by a name, if it is the project's own. */
  find(name: string, from: JavaFile): Declared | undefined {
    const local = from.types.find((type) => type.name === name);
    if (local !== undefined) return { type: local, file: from };
    const imported = from.imports.find((each) => each.endsWith(`.${name}`));
    if (imported !== undefined) return this.findImported(imported);
    const named = this.#all.filter((file) => file.name === `${name}.java`);
    const own = named.filter((file) => this.files.includes(file));
    const home = named.length > 0 && packageOf(this.#all.find(({ path }) => path === from.path)?.text ?? '');
    const source =
      named.find(({ path }) => dirname(path) === dirname(from.path)) ??
      named.find(({ text }) => packageOf(text) === home || from.imports.includes(`${packageOf(text)}.*`)) ??
      (own.length === 1 ? own[0] : undefined);
    return this.#declared(name, source);
  }

  /** The type with this full name, if it is the project's own. */
  findImported(fullName: string): Declared | undefined {
    const [, prefix, outer] = /^(?:(.*?)\.)??([A-Z][\w$]*)(?:\.|$)/.exec(fullName) ?? [];
    const source = this.#all.find(({ name, text }) => name === `${outer}.java` && packageOf(text) === prefix);
    return this.#declared(fullName.slice(fullName.lastIndexOf('.') + 1), source);
  }

  /** A field that a type declares or inherits, with the type that declares it. */
  field(name: string, of: Declared): { field: JavaField; owner: Declared } | undefined {
    for (const owner of this.ancestry(of).known) {
      const field = owner.type.fields.find((each) => each.name === name);
      if (field !== undefined) return { field, owner };
    }
    return undefined;
  }

  #declared(name: string, source: ProjectFile | undefined): Declared | undefined {
    const file = source && this.#read(source);
    const type = file?.types.find((each) => each.name === name);
    return file && type && { type, file };
  }

  /** A type and its supertypes, with the names of those that are not the project's. */
  ancestry(start: Declared, depth: number = 0): Ancestry {
    const earlier = this.#ancestries.get(start.type);
    if (earlier !== undefined) return earlier;
    const [known, foreign]: [Declared[], string[]] = [[start], []];
    for (const name of start.type.supertypes) {
      const parent = depth < MAX_DEPTH ? this.find(name, start.file) : undefined;
      const above =
        parent === undefined || parent.type === start.type
          ? { known: [], foreign: [name] }
          : this.ancestry(parent, depth + 1);
      known.push(...above.known);
      foreign.push(...above.foreign);
    }
    this.#ancestries.set(start.type, { known, foreign });
    return { known, foreign };
  }

  /** Evaluates a concatenation of string literals and constants; `undefined` if a constant can't be found. */
  evaluate(terms: readonly string[], from: JavaFile, depth: number = 0): string | undefined {
    const values = terms.map((term) =>
      /^"[^"\\]*"$/.test(term) ? term.slice(1, -1) : depth < MAX_DEPTH ? this.#constant(term, from, depth) : undefined,
    );
    return values.includes(undefined) ? undefined : values.join('');
  }

  #constant(term: string, from: JavaFile, depth: number): string | undefined {
    const name = term.slice(term.lastIndexOf('.') + 1);
    const paths =
      term === name ? from.imports.filter((each) => each.endsWith(`.${name}`) || each.endsWith('.*')) : [term];
    const owners = paths.flatMap((path) => {
      const [outer = '', ...inner] = path
        .split('.')
        .slice(0, -1)
        .filter((part) => /^[A-Z]/.test(part));
      const found = this.findImported(path.slice(0, path.indexOf(outer)) + outer) ?? this.find(outer, from);
      return (found && inner.length > 0 ? this.find(inner.at(-1) ?? '', found.file) : found) ?? [];
    });
    const local = term === name ? from.types.map((type) => ({ type, file: from })) : [];
    const holders = [...local, ...owners]
      .flatMap((each) => this.ancestry(each).known)
      .filter(({ type }) => type.constants.has(name));
    const values = new Set(
      holders.map(({ type, file }) => this.evaluate(type.constants.get(name) ?? [], file, depth + 1)),
    );
    return values.size === 1 ? [...values][0] : undefined;
  }
}

function packageOf(text: string): string | undefined {
  return /^\s*package\s+([\w.]+)/m.exec(text)?.[1];
}
