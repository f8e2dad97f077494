import { CLIENTS } from './clients.ts';
import type { Dependency } from './dependency.ts';

/** The parts of a gateway class that differ by fallback. Most are Java source. */
export interface Fallback {
  /** Completes "the guarded call, which falls back to". */
  readonly about: string;
  readonly artifacts?: readonly string[];
  readonly constants?: string;
  readonly fields?: readonly string[];
  /** The constructor's further parameters, and its further statements. */
  readonly parameters?: readonly string[];
  readonly setUp?: readonly string[];
  /** The method that callers use, if something must run before the guarded method. It calls that through `self`. */
  readonly entry?: string;
  /** The guarded method's Javadoc, name and parameter. */
  readonly javadoc: string;
  readonly method: string;
  readonly argument: { readonly type: string; readonly name: string };
  /** The guarded method's return type, without the `Mono` around it. */
  readonly result: string;
  /** The guarded method's body. */
  readonly call: string;
  /** Exceptions that need the fallback, beside those of Resilience4j and of the client. */
  readonly failures?: readonly string[];
  /** The body of the method that handles a failure, with the argument and `cause` in scope. */
  readonly recover: string;
  readonly members?: string;
  readonly imports?: readonly string[];
}

/** Java statements for one dependency, in the blocking or the reactive form that its client needs. */
export function statements({ type, client }: Dependency): {
  answer(value: string): string;
  fail(error: string): string;
  passClientErrors: string;
} {
  const { isReactive } = CLIENTS[client];
  const fail = (error: string): string => (isReactive ? `return Mono.error(${error});` : `throw ${error};`);
  return {
    answer: (value) => `return ${isReactive ? `Mono.just(${value})` : value};`,
    fail,
    passClientErrors: `if (${type}ClientErrors.matches(cause)) {
            ${fail('cause')}
        }`,
  };
}
