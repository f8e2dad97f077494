import type { Names } from '../names.ts';
import type { TunedInstance } from '../tuned.ts';

/** The HTTP clients that `tune` can write for. */
export const JAVA_CLIENTS = ['restclient', 'webclient', 'feign'] as const;

/** The fallbacks that `tune` can write in Java. */
export const JAVA_FALLBACKS = ['stale', 'queue', 'default', 'none'] as const;

/** A tuned instance, with what a log can't say about the code to write. */
export interface ChosenInstance extends TunedInstance {
  readonly client: (typeof JAVA_CLIENTS)[number];
  readonly fallback: (typeof JAVA_FALLBACKS)[number];
}

/** All that one dependency's files are made from. */
export interface Dependency extends ChosenInstance, Names {
  readonly javaPackage: string;
}
