import { SUPERCLASS, simpleName } from '../config/exceptions.ts';
import type { Aspect, GuardedCall } from './guarded-calls.ts';
import type { JavaMethod } from './java-file.ts';
import type { JavaSources } from './java-sources.ts';

/** Primitive and final types, which have no subtypes. */
const CLOSED =
  /^(?:void|boolean|byte|char|short|int|long|float|double|Void|Boolean|Byte|Character|Short|Integer|Long|Float|Double|String|Optional|UUID)$/;
/** The supertypes of the types that guarded methods often return or take. */
const COMMON: Readonly<Record<string, readonly string[]>> = {
  Object: [],
  BigDecimal: ['Number'],
  CompletionStage: [],
  CompletableFuture: ['CompletionStage', 'Future'],
  Mono: ['Publisher', 'CorePublisher'],
  Flux: ['Publisher', 'CorePublisher'],
  ResponseEntity: ['HttpEntity'],
  Collection: ['Iterable'],
  List: ['Collection', 'Iterable', 'SequencedCollection'],
  Set: ['Collection', 'Iterable'],
  Map: [],
};
const CATCH_ALL = ['Throwable', 'Exception', 'RuntimeException'];

/** What Resilience4j finds when it looks for an annotation's fallback. */
export type Match =
  | { readonly methods: readonly JavaMethod[] }
  | { readonly problem: string; readonly fix: string }
  | { readonly needs: string };

/** Looks for a fallback as Resilience4j does: by name, return type and exact parameters, in the class and above it. */
export function matchFallback(call: GuardedCall, { fallback }: Aspect, sources: JavaSources): Match {
  if (fallback === undefined || fallback.includes('::')) return { needs: 'the value of its fallbackMethod expression' };
  if (fallback === '') return { methods: [] };
  const { method, type, file } = call;
  const { known, foreign } = sources.ancestry(call);
  const named = known.flatMap((each) => each.type.methods).filter(({ name }) => name === fallback);

  const isSubtype = (sub: string, sup: string): boolean | undefined => {
    if (sub === sup || (sup === 'Object' && !/^[a-z]+$/.test(sub))) return true;
    if (CLOSED.test(sup)) return false;
    if (CLOSED.test(sub))
      return /^[A-Z]/.test(sub) && ['Number', 'CharSequence', 'Comparable', 'Serializable'].includes(sup);
    const own = sources.find(sub, file);
    if (own === undefined) return Object.hasOwn(COMMON, sub) ? COMMON[sub]?.includes(sup) : undefined;
    const above = sources.ancestry(own);
    if ([...above.known.map((each) => each.type.name), ...above.foreign].includes(sup)) return true;
    return above.foreign.every((name) => name === 'Serializable') ? false : undefined;
  };
  const takes = ({ parameters }: JavaMethod): boolean => {
    const last = parameters.at(-1);
    if (last === undefined || isSubtype(last, 'Throwable') === false || last.endsWith('[]')) return false;
    if (parameters.join() === method.parameters.join() && !/(?:Exception|Throwable|Error)$/.test(last)) return false;
    return parameters.length === 1 || parameters.slice(0, -1).join() === method.parameters.join();
  };

  const taking = named.filter(takes);
  const methods = taking.filter(({ returns }) => isSubtype(returns, method.returns));
  if (methods.length > 0) return { methods };
  const unsure = taking.find(({ returns }) => isSubtype(returns, method.returns) === undefined);
  if (unsure !== undefined) return { needs: `the source of ${unsure.returns}, to see if it is a ${method.returns}` };
  const isInherited =
    named.length > 0 &&
    !type.methods.some(({ name }) => name === fallback) &&
    named.some(({ parameters }) => parameters.includes('Object'));
  // Resilience4j searches the bean's own class, which may be a subclass.
  const mayBeBelow =
    type.isAbstract ||
    (type.isInterface && !call.feign) ||
    sources.mayUse(new RegExp(`(?:\\bextends|:)\\s+${type.name.replaceAll('$', '\\$')}\\s*[({<i]`));
  const mayBeElsewhere = mayBeBelow || foreign.some((name) => name !== 'Serializable');
  if (isInherited || mayBeElsewhere)
    return { needs: `the types above and below ${type.name}, which may have ${fallback}` };

  const signature = `${method.returns} ${fallback}(${[...method.parameters, 'Throwable'].join(', ')})`;
  const [near] = taking;
  const problem =
    named.length === 0
      ? `is no method of ${type.name}`
      : near === undefined
        ? `does not take the parameters of ${method.name} and then an exception`
        : `returns ${near.returns} where ${method.name} returns ${method.returns}`;
  return { problem: `the fallback ${fallback} ${problem}`, fix: `declare ${signature}` };
}

/** The overloads of an annotation's fallback that Resilience4j certainly finds. */
export function fallbacksOf(call: GuardedCall, aspect: Aspect, sources: JavaSources): readonly JavaMethod[] {
  const match = matchFallback(call, aspect, sources);
  return 'methods' in match ? match.methods : [];
}

/**
 * The fallback overload that handles an exception: the one for its nearest class. An unknown exception is assumed to be
 * unchecked.
 */
export function handlerOf(methods: readonly JavaMethod[], thrown: string): JavaMethod | undefined {
  const classes: string[] = [];
  for (let each: string | undefined = thrown; each !== undefined; each = SUPERCLASS.get(each))
    classes.push(simpleName(each).replace(/.*\$/, ''));
  const closest = [...classes, ...(SUPERCLASS.has(thrown) ? [] : CATCH_ALL.toReversed())];
  return closest.flatMap((name) => methods.filter(({ parameters }) => parameters.at(-1) === name))[0];
}

/** Whether a fallback takes every kind of exception, or every unchecked one. */
export function catchesAll({ parameters }: JavaMethod): boolean {
  return CATCH_ALL.includes(parameters.at(-1) ?? '');
}
