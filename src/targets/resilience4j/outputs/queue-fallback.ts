import { CLIENTS } from './clients.ts';
import type { Dependency } from './dependency.ts';
import { type Fallback, statements } from './fallback.ts';

/** The gateway's code for a write that falls back to a queue on disk. */
export function queueFallback(dependency: Dependency): Fallback {
  const { type, clientKey, client } = dependency;
  const { fail, passClientErrors } = statements(dependency);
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
  const { send, call, enqueue, sendQueued } = isReactive
    ? {
        send: `public Mono<Answer<String>> send(Write write) {
        return Mono.defer(() -> queue.admitLive(write) ? self.sendGuarded(write) : enqueue(write, false));
    }`,
        call: 'return http.send(write).doOnNext(body -> queue.noteLiveSuccess()).map(Answer::live);',
        enqueue: `private Mono<Answer<String>> enqueue(Write write, boolean mayBeApplied) {
        return Mono.fromRunnable(() -> queue.add(write, mayBeApplied))
                .subscribeOn(Schedulers.boundedElastic())
                .thenReturn(Answer.queued());
    }`,
        sendQueued: `http.send(write)
                    .transformDeferred(BulkheadOperator.of(bulkheads.bulkhead(NAME)))
                    .transformDeferred(TimeLimiterOperator.of(timeLimiters.timeLimiter(NAME)))
                    .transformDeferred(CircuitBreakerOperator.of(breakers.circuitBreaker(NAME)))
                    .block();`,
      }
    : {
        send: `public Answer<String> send(Write write) {
        return queue.admitLive(write) ? self.sendGuarded(write) : enqueue(write, false);
    }`,
        call: `String body = http.send(write);
        queue.noteLiveSuccess();
        return Answer.live(body);`,
        enqueue: `private Answer<String> enqueue(Write write, boolean mayBeApplied) {
        queue.add(write, mayBeApplied);
        return Answer.queued();
    }`,
        sendQueued: `breakers.circuitBreaker(NAME)
                    .executeSupplier(() -> bulkheads.bulkhead(NAME).executeSupplier(() -> http.send(write)));`,
      };
  return {
    about: 'a queue on disk',
    constants: `private static final Logger log = LoggerFactory.getLogger(${type}Gateway.class);
    /** The failures that happen before any part of a request is sent. */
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
      '// How long the upstream remembers an Idempotency-Key.\n' +
        `            @Value("\${clients.${clientKey}.key-lifetime:24h}") Duration keyLifetime`,
    ],
    setUp: [
      ...[...registries, 'boolean idempotent'].map((field) => field.replace(/\w+ (\w+)/, 'this.$1 = $1;')),
      'this.queue = new WriteQueue(NAME, Path.of(folder), maxWrites, idempotent, keyLifetime, meters);',
    ],
    entry: `/**
     * Sends a write. If it can't be sent now, or must wait behind a queued write, answers QUEUED once it is on disk.
     * Fails with {@link WriteInDoubtException} if it may have been applied, and with
     * {@link DependencyUnavailableException} if it was neither sent nor queued.
     */
    ${send}`,
    javadoc:
      'The guarded part of {@link #send}. It is public only for the proxy: calling it directly ignores write order.',
    method: 'sendGuarded',
    argument: { type: 'Write', name: 'write' },
    result: 'Answer<String>',
    call,
    failures: ['WebPageException'],
    recover: `${passClientErrors}
        boolean mayBeApplied = !wasNeverSent(cause);
        if (mayBeApplied && !idempotent) {
            ${fail('new WriteInDoubtException(NAME, write, cause)')}
        }
        return enqueue(write, mayBeApplied);`,
    members: `${enqueue}

    @EventListener(ApplicationReadyEvent.class)
    public void startDraining() {
        queue.drainWith(this::deliver);
    }

    @PreDestroy
    public void stopDraining() throws IOException, InterruptedException {
        queue.close();
    }

    /** Sends a queued write through the same guards as a live one, but with no fallback. */
    private Outcome deliver(Write write) {
        try {
            ${sendQueued}
            return Outcome.DELIVERED;
        } catch (RuntimeException error) {
            if (wasNeverSent(error)) {
                return Outcome.NOT_SENT;
            }
            log.warn("The queued write {} for {} failed", write.idempotencyKey(), NAME, error);
            if (error instanceof WebPageException) {
                return Outcome.TRY_LATER;
            }
            return switch (${type}ClientErrors.status(error)) {
                // A redirect, bad credentials, a misdirected or early request and a rate limit are not the write's fault.
                case 301, 302, 307, 308, 401, 407, 421, 425, 429 -> Outcome.TRY_LATER;
                // Some APIs answer 303 See Other after applying a write.
                case 303 -> Outcome.UNKNOWN;
                case 409 -> Outcome.CONFLICT;
                default -> ${type}ClientErrors.matches(error) ? Outcome.REFUSED : Outcome.UNKNOWN;
            };
        }
    }

    private static boolean wasNeverSent(Throwable error) {
        return error != null
                && (UNSENT.stream().anyMatch(type -> type.isInstance(error)) || wasNeverSent(error.getCause()));
    }`,
    imports: [
      `${dependency.javaPackage}.QueueDrain.Outcome`,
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
      'java.time.Duration',
      'java.util.List',
      'org.slf4j.Logger',
      'org.slf4j.LoggerFactory',
      'org.springframework.boot.context.event.ApplicationReadyEvent',
      'org.springframework.context.event.EventListener',
      'reactor.core.scheduler.Schedulers',
    ],
  };
}
