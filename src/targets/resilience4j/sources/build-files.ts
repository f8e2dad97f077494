import { dirname, relative, resolve, sep } from 'node:path';
import sax from 'sax';
import type { ProjectFile } from '../../../lint/project-files.ts';
import { relaxed } from '../config/property.ts';

/** The name of a Maven or Gradle file. */
export const BUILD_FILE = /^pom\.xml$|\.gradle(?:\.kts)?$|\.versions\.toml$/;

/** What the build of one module shows. */
export interface Build {
  readonly file: string;
  /** Its dependencies outside tests, in lower case with only letters and digits. */
  readonly dependencies: readonly string[];
  /** Set where more may come from a parent, a module or a plugin that is not among them. */
  readonly hidden: string | undefined;
  /** The parent POM, if it is neither Spring's nor among the files. */
  readonly parent: string | undefined;
  readonly properties: ReadonlyMap<string, string>;
  /** Whether AspectJ weaves the classes, so that an annotation needs no proxy. */
  readonly weaves: boolean;
  /** The oldest release of Resilience4j that it may use, such as `2.2`, where it gives any sign of that. */
  readonly release: string | undefined;
}

interface Declarations {
  readonly dependencies: readonly string[];
  readonly properties?: ReadonlyMap<string, string>;
  readonly id?: string | undefined;
  readonly parent?: string | undefined;
  readonly hidden?: string | undefined;
}

/** The build of the module in a folder, from the build files in it and above it. */
export function buildOf(folder: string, files: readonly ProjectFile[]): Build | undefined {
  const scripts = files.filter(({ name }) => /^pom\.xml$|^build\.gradle/.test(name));
  const own = scripts
    .filter(({ path }) => isWithin(folder, dirname(path)))
    .sort((a, b) => resolve(b.path).length - resolve(a.path).length);
  if (own[0] === undefined) return undefined;
  const declared = own.map(declarationsOf);
  const ids = declared.map(({ id }) => id);
  const outside = declared.find(
    ({ parent }) =>
      parent !== undefined && !/^spring-(?:boot|cloud)-starter-parent$/.test(parent) && !ids.includes(parent),
  );
  const modules = scripts
    .filter(({ name }) => name === 'pom.xml')
    .map((each) => relaxed(declarationsOf(each).id ?? ''));
  const dependencies = declared.flatMap((each) => each.dependencies).map(relaxed);
  const hidden = [
    ...declared.map((each) => each.hidden),
    outside && `the parent POM ${outside.parent}`,
    dependencies.some((each) => modules.includes(each)) ? 'the dependencies of the modules that it uses' : undefined,
  ].find(Boolean);
  const properties = new Map(declared.toReversed().flatMap((each) => [...(each.properties ?? [])]));
  const versions = files.filter(({ name }) => /\.versions\.toml$|^gradle\.properties$/.test(name));
  const release = releaseIn([...own, ...versions].map(({ text }) => text).join('\n'));
  const weaves = own.some(({ text }) => /aspectj-maven-plugin|freefair\.aspectj|javaagent\S*aspectjweaver/.test(text));
  return { file: own[0].path, dependencies, weaves, hidden, parent: outside?.parent, properties, release };
}

/** Whether a build may use a release of Resilience4j from before this one. */
export function mayPredate(build: Build | undefined, release: string): boolean {
  return build?.release !== undefined && build.release.localeCompare(release, 'en', { numeric: true }) < 0;
}

function releaseIn(text: string): string | undefined {
  const named =
    /(?<!circuitbreaker-(?:reactor-)?)resilience4j[\w.-]*(?:<\/artifactId>\s*<version>|[:>]|["']?\s*[=,]\s*(?:version: *)?["']?)(\d+\.\d+)/i.exec(
      text,
    );
  if (named !== null) return named[1];
  // Spring Cloud chooses the release: 1.7 for Spring Boot 2, and at most 2.2 for Spring Boot 3.
  if (
    /resilience4j-spring-boot2|(?:starter-parent<\/artifactId>\s*<version>|springframework\.boot\W+version\W+)2\./.test(
      text,
    )
  )
    return '1.7';
  return /spring-cloud-(?:starter-circuitbreaker|dependencies)/.test(text) ? '2.2' : undefined;
}

/** Whether a path is a folder or lies in it. */
export function isWithin(path: string, folder: string): boolean {
  return relative(folder, path).split(sep)[0] !== '..';
}

const parsed = new WeakMap<ProjectFile, Declarations>();

function declarationsOf(file: ProjectFile): Declarations {
  const declarations = parsed.get(file) ?? (file.name === 'pom.xml' ? maven(file) : gradle(file));
  parsed.set(file, declarations);
  return declarations;
}

function maven({ text, path }: ProjectFile): Declarations {
  const parser = sax.parser(true, { trim: true });
  const open: string[] = [];
  const values = new Map<string, string>();
  const properties = new Map<string, string>();
  const dependencies: string[] = [];
  const varying: string[] = [];
  parser.onopentag = ({ name }) => void open.push(name);
  parser.ontext = (value) => void values.set(open.join('/'), value);
  parser.onclosetag = (name) => {
    const where = open.join('/');
    if (/^project(?:\/profiles\/profile)?\/dependencies\/dependency$/.test(where)) {
      if (values.get(`${where}/scope`) !== 'test') dependencies.push(values.get(`${where}/artifactId`) ?? '');
      values.delete(`${where}/scope`);
    } else if (where === `project/properties/${name}`) properties.set(name, values.get(where) ?? '');
    else if (where === `project/profiles/profile/properties/${name}`) varying.push(name);
    open.pop();
  };
  parser.onerror = (error) => {
    throw error;
  };
  try {
    parser.write(text).close();
  } catch {
    return { dependencies: [], hidden: `${path} as valid XML` };
  }
  // Which Maven profile builds it is not known.
  for (const name of varying) properties.delete(name);
  return {
    dependencies,
    properties,
    id: values.get('project/artifactId'),
    parent: values.get('project/parent/artifactId'),
  };
}

/** A Gradle script is a program, so this only takes the lines that name a library. */
function gradle({ text }: ProjectFile): Declarations {
  const lines = text
    .replace(/^\s*\/\*.*?\*\//gms, '')
    .split('\n')
    .map((line) => line.replace(/(?:^|\s)\/\/.*/, ''));
  const dependencies = lines.filter((line) => !/^\s*(?:test\w+|exclude)\b/.test(line) && /["':]|libs\./.test(line));
  const isIndirect = lines.some((line) =>
    /\bproject\s*\(|\bprojects\.|\bbundles\.|\bapply\W+from\b|\bid\W.*conventions?\b|\b(?:implementation|api)\W+(?:[A-Z]\w*|libs)\.(?!.*(?:spring|resilience))/.test(
      line,
    ),
  );
  return {
    dependencies,
    hidden: isIndirect ? 'the dependencies that Gradle takes from other modules, catalogs or plugins' : undefined,
  };
}
