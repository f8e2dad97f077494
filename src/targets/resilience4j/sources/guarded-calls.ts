import type { Place } from '../../../lint/rule.ts';
import { simpleName } from '../config/exceptions.ts';
import { resolveText, type Scope, textOf } from '../config/placeholders.ts';
import type { JavaAnnotation, JavaMethod } from './java-file.ts';
import type { Declared, JavaSources } from './java-sources.ts';

/** Each annotation's aspect, with the key and the default of its order. The lowest is outermost. */
const ASPECTS = {
  Retry: ['retry.retry-aspect-order', -5],
  CircuitBreaker: ['circuitbreaker.circuit-breaker-aspect-order', -4],
  RateLimiter: ['ratelimiter.rate-limiter-aspect-order', -3],
  TimeLimiter: ['timelimiter.time-limiter-aspect-order', -2],
  Bulkhead: ['bulkhead.bulkhead-aspect-order', -1],
} as const;
const LOWEST_PRECEDENCE = 2 ** 31 - 1;

/** One of Resilience4j's annotations. */
export type AspectKind = keyof typeof ASPECTS;

/** One annotation on a call. */
export interface Aspect {
  readonly kind: AspectKind;
  /** Missing where it is worked out at run time. */
  readonly name: string | undefined;
  /** The config that an undeclared instance is made from. */
  readonly configuration: string | undefined;
  /** Empty for none, and missing where it is worked out at run time. */
  readonly fallback: string | undefined;
  readonly isThreadPool: boolean;
  readonly order: number;
  readonly at: Place;
}

/** A method with at least one annotation, its own or its class's. */
export interface GuardedCall extends Declared {
  readonly method: JavaMethod;
  readonly aspects: Partial<Readonly<Record<AspectKind, Aspect>>>;
  /** Its interface's `@FeignClient`. */
  readonly feign: { readonly name: string | undefined; readonly hasFallback: boolean } | undefined;
}

/** Every annotated method of an application. */
export function guardedCalls(sources: JavaSources, scope: Scope): GuardedCall[] {
  return sources.guarded().flatMap((file) => {
    const argument = ({ args }: JavaAnnotation, key: string): string | undefined => {
      const text = sources.evaluate(args.get(key) ?? ['""'], file);
      if (text === undefined || /^[#@]/.test(text)) return undefined;
      const resolved = resolveText(text, scope);
      return 'text' in resolved ? resolved.text : undefined;
    };
    const aspectsOf = (annotations: readonly JavaAnnotation[]): Aspect[] =>
      annotations.flatMap((annotation) => {
        const kind = simpleName(annotation.name) as AspectKind;
        // Spring Retry and MicroProfile have annotations of the same names, none of which takes a name. Micronaut's do,
        // but Spring's rules don't hold for them.
        const isOurs = annotation.name.includes('.')
          ? /^io\.github\.resilience4j\.(?!micronaut)/.test(annotation.name)
          : annotation.args.has('name');
        if (!isOurs || !Object.hasOwn(ASPECTS, kind)) return [];
        const [key, offset] = ASPECTS[kind];
        return {
          kind,
          name: argument(annotation, 'name'),
          configuration: argument(annotation, 'configuration') || undefined,
          fallback: argument(annotation, 'fallbackMethod'),
          isThreadPool: annotation.args.get('type')?.[0]?.endsWith('THREADPOOL') ?? false,
          order: Number(textOf(scope, `resilience4j.${key}`) || LOWEST_PRECEDENCE + offset),
          at: annotation.at,
        };
      });

    return file.types.flatMap((type) => {
      const shared = aspectsOf(type.annotations);
      const client = type.annotations.find(({ name }) => simpleName(name) === 'FeignClient');
      const feign = client && {
        name: argument(client, 'contextId') || argument(client, 'name') || argument(client, 'value') || undefined,
        hasFallback: client.args.has('fallback') || client.args.has('fallbackFactory'),
      };
      const fallbacks = [...shared, ...type.methods.flatMap((method) => aspectsOf(method.annotations))].map(
        ({ fallback }) => fallback,
      );
      return type.methods.flatMap((method) => {
        const { modifiers, name } = method;
        const isEntry =
          (type.isInterface ? !modifiers.includes('private') : modifiers.includes('public')) &&
          !modifiers.includes('static');
        const aspects = [...(isEntry && !fallbacks.includes(name) ? shared : []), ...aspectsOf(method.annotations)];
        if (aspects.length === 0) return [];
        return [
          { file, type, method, feign, aspects: Object.fromEntries(aspects.map((aspect) => [aspect.kind, aspect])) },
        ];
      });
    });
  });
}
