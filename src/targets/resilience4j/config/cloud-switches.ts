import type { Place } from '../../../lint/rule.ts';
import { BOOLEAN } from './conversions.ts';
import { resolveText, type Scope } from './placeholders.ts';
import { findProperty, idsOf, isUnder, type Property } from './property.ts';

// The properties that decide what Spring Cloud wraps around Resilience4j's breaker.

const PREFIX = 'spring.cloud.circuitbreaker.resilience4j';
const FEIGN = ['spring.cloud.openfeign.circuitbreaker.enabled', 'feign.circuitbreaker.enabled'];

/** The line that puts every Feign call behind Spring Cloud's breaker, if there is one. */
export function feignSwitch(scope: Scope): Place | undefined {
  return FEIGN.map((name) => findProperty(scope.sources, idsOf(name))).find((each) => isOn(each, scope))?.at;
}

/**
 * Whether Spring Cloud puts a time limiter on a breaker; `undefined` if the files don't say. `name` is missing for a
 * breaker that is named at run time. Only a blocking call needs the thread pool in order to be timed.
 */
export function hasTimeLimiter(scope: Scope, name: string | undefined, isBlocking: boolean): boolean | undefined {
  const find = (key: string): Property | undefined => findProperty(scope.sources, idsOf(`${PREFIX}.${key}`));
  const ids = idsOf(`${PREFIX}.disable-time-limiter-map`);
  const entries = scope.sources.flat().filter((each) => isUnder(each, ids));
  const keyOf = ({ elements }: Property): string =>
    elements
      .slice(ids.length)
      .map(({ text }) => text)
      .join('.');
  const hasNoPool = isBlocking && isOn(find('disable-thread-pool'), scope);
  if (hasNoPool) return false;
  // An entry of the map outranks the switch for all breakers, either way.
  const isOff = isOn(entries.find((each) => keyOf(each) === name) ?? find('disable-time-limiter'), scope);
  if (name === undefined && entries.some((each) => isOn(each, scope) !== isOff)) return undefined;
  return isOff ? false : isOff === undefined || hasNoPool === undefined ? undefined : true;
}

function isOn(property: Property | undefined, scope: Scope): boolean | undefined {
  const resolved = resolveText(property?.text ?? 'false', scope);
  return 'text' in resolved ? BOOLEAN.read(resolved.text, 'text') === true : undefined;
}
