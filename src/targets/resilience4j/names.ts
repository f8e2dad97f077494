import { createHash } from 'node:crypto';
import { relaxed } from './config/property.ts';

/** What a dependency is called in the files. All are plain ASCII, so none needs escaping in Java, SpEL or PromQL. */
export interface Names {
  /** In Resilience4j's registries, annotations and metrics. */
  readonly instance: string;
  /** The instance's key in the properties, in brackets if Spring would otherwise merge it with another. */
  readonly instanceKey: string;
  /** Its key under `clients`, in the canonical form that `@Value` needs. */
  readonly clientKey: string;
  /** The start of its classes' names. */
  readonly type: string;
  /** The start of its beans' names. */
  readonly bean: string;
}

const MAX_LENGTH = 60;

/** The Resilience4j instance name for a dependency: a plain name as it is, and any other as its words and a digest. */
export function instanceName(name: string): string {
  const isPlain = /^[a-z][\w-]*$/i.test(name) && name.length <= MAX_LENGTH;
  // A customizer named `default` would change every instance. A name that ends like a digest could be another's.
  if (isPlain && name !== 'default' && !/-[0-9a-f]{8}$/.test(name)) return name;
  const words = wordsOf(name).join('-').slice(0, MAX_LENGTH);
  return `${/^[a-z]/.test(words) ? words : `dependency-${words}`}-${digest(name)}`.replace(/-+/g, '-');
}

/** Which of a configuration's names is that of a logged dependency. Spring tells none apart by case or punctuation. */
export function configuredName(logged: string, names: readonly string[]): string | undefined {
  return (
    [logged, instanceName(logged)].find((name) => names.includes(name)) ??
    names.find((name) => relaxed(name) !== '' && relaxed(name) === relaxed(logged))
  );
}

/** The names for one dependency among all those of an application. */
export function namesOf(name: string, all: readonly string[]): Names {
  const instance = instanceName(name);
  // Spring's binding ignores case and punctuation outside brackets, and some file systems ignore case.
  const hasTwin = all.some((other) => other !== name && relaxed(instanceName(other)) === relaxed(instance));
  const words = [...wordsOf(instance), ...(hasTwin ? [digest(name)] : [])];
  const type = words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join('');
  return {
    instance,
    instanceKey: hasTwin ? `[${instance}]` : instance,
    clientKey: words.join('-'),
    type,
    bean: type.charAt(0).toLowerCase() + type.slice(1),
  };
}

function wordsOf(name: string): string[] {
  return (name.replace(/([a-z])([A-Z])/g, '$1 $2').match(/[A-Za-z0-9]+/g) ?? []).map((word) => word.toLowerCase());
}

function digest(name: string): string {
  return createHash('sha256').update(name, 'utf16le').digest('hex').slice(0, 8);
}
