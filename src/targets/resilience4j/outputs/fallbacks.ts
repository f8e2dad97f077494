import { CLIENTS } from './clients.ts';
import type { Dependency } from './dependency.ts';

/** The parts of a gateway that differ by fallback. `recover` is a method's body, with the argument and `cause` in scope. */
export interface Fallback {
  readonly about: string;
  readonly promise: string;
  readonly artifacts?: readonly string[];
  readonly constants?: string;
  readonly fields?: readonly string[];
  readonly parameters?: readonly string[];
  readonly setUp?: readonly string[];
  readonly method: string;
  readonly argument: { readonly type: string; readonly name: string };
  /** Without the `Mono` around it. */
  readonly result: string;
  readonly call: string;
  readonly recover: string;
  readonly members?: string;
  readonly imports?: readonly string[];
}

const READ = { method: 'find', argument: { type: 'String', name: 'id' } };

/** Java for one dependency that reads the same whether or not its client is reactive. */
function phrases({ type, client }: Dependency): {
  answer(value: string): string;
  fail(error: string): string;
  live(call: string): string;
  passClientErrors: string;
} {
  const { isReactive } = CLIENTS[client];
  const fail = (error: string): string => (isReactive ? `return Mono.error(${error});` : `throw ${error};`);
  return {
    answer: (value) => `return ${isReactive ? `Mono.just(${value})` : value};`,
    fail,
    live: (call) => `return ${isReactive ? `${call}.map(Answer::live)` : `Answer.live(${call})`};`,
    passClientErrors: `if (${type}ClientErrors.matches(cause)) {
            ${fail('cause')}
        }`,
  };
}

function none(dependency: Dependency): Fallback {
  const { fail, passClientErrors } = phrases(dependency);
  return {
    ...READ,
    about: 'a clean, typed error',
    promise: 'The body at this id. Fails with {@link DependencyUnavailableException} where it is not to be had.',
    result: 'String',
    call: 'return http.find(id);',
    recover: `${passClientErrors}
        ${fail('new DependencyUnavailableException(NAME, cause)')}`,
  };
}

function defaultValue(dependency: Dependency): Fallback {
  const { answer, live, passClientErrors } = phrases(dependency);
  return {
    ...READ,
    about: 'a default answer',
    promise: 'The body at this id, or the default where it is not to be had.',
    constants: `/** Assumed: make it an answer that your callers can use. */
    private static final String DEFAULT = "{}";`,
    result: 'Answer<String>',
    call: live('http.find(id)'),
    recover: `${passClientErrors}
        ${answer('Answer.byDefault(DEFAULT)')}`,
  };
}

function stale(dependency: Dependency): Fallback {
  const { type, clientKey, client } = dependency;
  const { fail, passClientErrors } = phrases(dependency);
  const { isReactive } = CLIENTS[client];
  const unavailable = '() -> new DependencyUnavailableException(NAME, cause)';
  return {
    ...READ,
    about: 'a stale cache',
    promise: `The body at this id, or else the last good one, or else {@link DependencyUnavailableException}.
     * The id is the cache's whole key: if the answer comes to depend on who asks, put that in the key too.`,
    artifacts: ['com.github.ben-manes.caffeine:caffeine'],
    fields: ['StaleCache cache'],
    parameters: [
      '// Both are assumed: set the age to what your users can bear.\n' +
        `            @Value("\${clients.${clientKey}.stale-max-age:10m}") Duration maxAge`,
      `@Value("\${clients.${clientKey}.stale-max-size:32MB}") DataSize maxSize`,
    ],
    setUp: ['this.cache = new StaleCache(maxAge, maxSize);'],
    result: 'Answer<String>',
    call: isReactive
      ? 'return http.find(id).doOnNext(body -> cache.put(id, body)).map(Answer::live);'
      : `String body = http.find(id);
        cache.put(id, body);
        return Answer.live(body);`,
    recover: `int status = ${type}ClientErrors.status(cause);
        if (status == 404 || status == 410) {
            cache.drop(id);
            ${fail('cause')}
        }
        ${passClientErrors}
        ${
          isReactive
            ? `return Mono.justOrEmpty(cache.get(id))\n                .switchIfEmpty(Mono.error(${unavailable}));`
            : `return cache.get(id).orElseThrow(${unavailable});`
        }`,
    imports: ['java.time.Duration', 'org.springframework.util.unit.DataSize'],
  };
}

function queue(dependency: Dependency): Fallback {
  const { type, clientKey, client } = dependency;
  const { fail, live, passClientErrors } = phrases(dependency);
  const { isReactive, connectFailures } = CLIENTS[client];
  const registries = [
    'CircuitBreakerRegistry breakers',
    ...(isReactive ? ['TimeLimiterRegistry timeLimiters'] : []),
    'BulkheadRegistry bulkheads',
  ];
  const unsent = [
    'CallNotPermittedException',
    'BulkheadFullException',
    'UnknownHostException',
    'NoRouteToHostException',
    'ConnectException',
    ...connectFailures,
  ];
  const guardedSend = isReactive
    ? `http.send(write)
                    .transformDeferred(BulkheadOperator.of(bulkheads.bulkhead(NAME)))
                    .transformDeferred(TimeLimiterOperator.of(timeLimiters.timeLimiter(NAME)))
                    .transformDeferred(CircuitBreakerOperator.of(breakers.circuitBreaker(NAME)))
                    .block();`
    : `breakers.circuitBreaker(NAME)
                    .executeSupplier(() -> bulkheads.bulkhead(NAME).executeSupplier(() -> http.send(write)));`;
  return {
    about: 'a queue on disk',
    promise: `Sends a write, or answers QUEUED once it is on disk. Fails with {@link WriteInDoubtException}
     * if it may have been applied, and with {@link DependencyUnavailableException} if the queue can't take it.`,
    constants: `private static final Logger log = LoggerFactory.getLogger(${type}Gateway.class);
    /** The failures that come before any of a request is sent. */
    private static final List<Class<? extends Exception>> UNSENT = List.of(
            ${unsent.map((name) => `${name}.class`).join(',\n            ')});`,
    fields: [...registries, 'boolean idempotent', 'WriteQueue queue'],
    parameters: [
      ...registries,
      'MeterRegistry meters',
      `@Value("\${clients.${clientKey}.queue-folder}") String folder`,
      `@Value("\${clients.${clientKey}.queue-max-writes:10000}") int maxWrites`,
      '// True only if the upstream applies each Idempotency-Key once. Then every failed write is queued.\n' +
        `            @Value("\${clients.${clientKey}.idempotent:false}") boolean idempotent`,
    ],
    setUp: [
      ...[...registries, 'boolean idempotent'].map((field) => field.replace(/\w+ (\w+)/, 'this.$1 = $1;')),
      'this.queue = new WriteQueue(NAME, Path.of(folder), maxWrites, idempotent, meters);',
    ],
    method: 'send',
    argument: { type: 'Write', name: 'write' },
    result: 'Answer<String>',
    call: live('http.send(write)'),
    recover: `${passClientErrors}
        if (!idempotent && !wasNeverSent(cause)) {
            ${fail('new WriteInDoubtException(NAME, write, cause)')}
        }
        ${
          isReactive
            ? `return Mono.fromRunnable(() -> queue.add(write))
                .subscribeOn(Schedulers.boundedElastic())
                .thenReturn(Answer.queued());`
            : `queue.add(write);
        return Answer.queued();`
        }`,
    members: `@EventListener(ApplicationReadyEvent.class)
    public void startDraining() {
        queue.drainWith(this::deliver);
    }

    @PreDestroy
    public void stopDraining() throws IOException, InterruptedException {
        queue.close();
    }

    /** Goes through the same guards as a live call, but has no fallback. */
    private Outcome deliver(Write write) {
        try {
            ${guardedSend}
            return Outcome.DELIVERED;
        } catch (RuntimeException error) {
            if (wasNeverSent(error)) {
                return Outcome.NOT_SENT;
            }
            log.warn("The queued write {} for {} failed", write.idempotencyKey(), NAME, error);
            if (${type}ClientErrors.matches(error)) {
                // Credentials can be renewed, and an earlier attempt with this key may still be running.
                int status = ${type}ClientErrors.status(error);
                return status == 401 || (status == 409 && idempotent) ? Outcome.TRY_LATER : Outcome.REFUSED;
            }
            // A rate limit says that the write was not applied.
            return idempotent || ${type}ClientErrors.status(error) == 429 ? Outcome.TRY_LATER : Outcome.IN_DOUBT;
        }
    }

    private static boolean wasNeverSent(Throwable error) {
        return error != null
                && (UNSENT.stream().anyMatch(type -> type.isInstance(error)) || wasNeverSent(error.getCause()));
    }`,
    imports: [
      `${dependency.javaPackage}.WriteQueue.Outcome`,
      'io.github.resilience4j.bulkhead.BulkheadRegistry',
      'io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry',
      'io.github.resilience4j.reactor.bulkhead.operator.BulkheadOperator',
      'io.github.resilience4j.reactor.circuitbreaker.operator.CircuitBreakerOperator',
      'io.github.resilience4j.reactor.timelimiter.TimeLimiterOperator',
      'io.github.resilience4j.timelimiter.TimeLimiterRegistry',
      'io.micrometer.core.instrument.MeterRegistry',
      'jakarta.annotation.PreDestroy',
      'java.io.IOException',
      'java.net.ConnectException',
      'java.net.NoRouteToHostException',
      'java.net.UnknownHostException',
      'java.nio.file.Path',
      'java.util.List',
      'org.slf4j.Logger',
      'org.slf4j.LoggerFactory',
      'org.springframework.boot.context.event.ApplicationReadyEvent',
      'org.springframework.context.event.EventListener',
      'reactor.core.scheduler.Schedulers',
    ],
  };
}

/** The code of each kind of fallback. */
export const FALLBACKS: Readonly<Record<Dependency['fallback'], (dependency: Dependency) => Fallback>> = {
  stale,
  queue,
  default: defaultValue,
  none,
};
