import type { BreakerFacts } from '../../../lint/breaker-facts.ts';
import { type Fact, type Known, knownValue } from '../../../lint/rule.ts';
import { clientTimeoutOf, NOT_A_CLIENT } from '../config/client-timeout.ts';
import { factOf } from '../config/inheritance.ts';
import type { Breaker } from './service.ts';

/** Resilience4j's default. Back-off only lengthens it. */
const RETRY_WAIT_MS = 500;

/** Code that can set a time limiter's timeout. */
export const LIMITER_IN_CODE = /TimeLimiterConfig\s*\.\s*(?:custom|from)\b|TimeLimiterConfigCustomizer/;

/** A timeout of a breaker's client, if the configuration shows it. */
export function clientTimeout(
  phase: 'read' | 'connect',
  { service, name, calls, clients, cloudUses }: Breaker,
): Fact<number> | undefined {
  const names = [name, ...calls.flatMap(({ feign }) => feign?.name ?? [])];
  return clientTimeoutOf(
    phase,
    service.environment,
    names,
    cloudUses.some(({ route }) => route) ? ['Gateway'] : clients,
  );
}

/** The shortest timeout of a breaker's calls, and the longest that one keeps its caller. */
export function timeoutsOf(breaker: Breaker): Pick<BreakerFacts, 'limitMs' | 'budgetMs'> {
  const { service, limiter, retry, calls } = breaker;
  const isFromCode = limiter?.settings.has('timeoutDuration') === false && service.sources.mentions(LIMITER_IN_CODE);
  const limit = isFromCode
    ? { needs: 'a look at the TimeLimiterConfig that the code builds' }
    : limiter && factOf<number>(limiter, 'timeoutDuration');
  const facts = [limit, clientTimeout('read', breaker)].filter((each) => each !== undefined);
  const unknown = facts.find((each) => 'needs' in each);
  const [shortest] = facts.filter((each): each is Known<number> => 'value' in each).sort((a, b) => a.value - b.value);
  if (unknown !== undefined) return { limitMs: unknown, budgetMs: unknown };
  if (shortest === undefined) {
    const unseen = { needs: "its client's timeout, which is not in the configuration" };
    const none = { value: undefined, key: "the client's connect and read timeouts", at: calls[0]?.breaker.at };
    return { limitMs: unseen, budgetMs: hasNoTimeout(breaker) ? none : unseen };
  }
  // A read timeout starts again with each packet, so only a time limiter bounds a whole attempt.
  const connect = clientTimeout('connect', breaker);
  const longest = connect !== undefined && 'value' in connect && connect.value > shortest.value ? connect : shortest;
  const attempt = limit !== undefined && 'value' in limit ? limit : longest;
  if (retry === undefined || calls.length === 0) return { limitMs: shortest, budgetMs: attempt };
  const attempts = knownValue(factOf<number>(retry, 'maxAttempts')) ?? 1;
  const waitMs = knownValue(factOf<number | undefined>(retry, 'waitDuration')) ?? RETRY_WAIT_MS;
  const key = attempts > 1 ? `${attempt.key} times the retry's ${attempts} attempts, with its waits,` : attempt.key;
  return {
    limitMs: shortest,
    budgetMs: { ...attempt, key, value: attempt.value * attempts + waitMs * (attempts - 1) },
  };
}

/**
 * Whether a call certainly has no timeout: the code builds its own client of a kind with no default timeout, and
 * neither the configuration nor the sources mention one.
 */
function hasNoTimeout({ service: { sources, environment }, calls }: Breaker): boolean {
  const paths = calls.map(({ file }) => file.path);
  const keys = environment.sources
    .flat()
    .filter(({ elements }) => !/^(?:resilience4j|server|management)$/.test(elements[0]?.id ?? ''));
  const isConfigured = keys.some(({ name }) => /timeout/i.test(name) && !NOT_A_CLIENT.test(name));
  const makesClient = sources.mentions(
    /new RestTemplate\(\s*\)|\b(?:RestClient|WebClient)\s*\.\s*(?:create|builder)\b|RestTemplateBuilder|(?:RestClient|WebClient)\.Builder/,
  );
  const usesClient = sources.clients(paths).some((client) => client !== 'Feign');
  return (
    usesClient &&
    makesClient &&
    !isConfigured &&
    !environment.isPartial &&
    !sources.mentions(/[tT]imeout\w*\s*\(|TIMEOUT|[rR]equestFactory|clientConnector/)
  );
}
