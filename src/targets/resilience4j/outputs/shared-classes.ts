import type { JavaSource } from './java-source.ts';

/** A value with its source. */
export const ANSWER: JavaSource = {
  type: 'Answer',
  about: 'a value, and whether it is live, stale, queued or a default',
  imports: ['java.time.Duration'],
  code: `
/** A value and where it came from. A queued write has no value, and only a stale value has an age above zero. */
public record Answer<T>(T value, Source source, Duration age) {

    public enum Source { LIVE, STALE, QUEUED, DEFAULT }

    static <T> Answer<T> live(T value) {
        return new Answer<>(value, Source.LIVE, Duration.ZERO);
    }

    static <T> Answer<T> stale(T value, Duration age) {
        return new Answer<>(value, Source.STALE, age);
    }

    static <T> Answer<T> queued() {
        return new Answer<>(null, Source.QUEUED, Duration.ZERO);
    }

    static <T> Answer<T> byDefault(T value) {
        return new Answer<>(value, Source.DEFAULT, Duration.ZERO);
    }
}`,
};

/** The typed error of every fallback that has no answer. */
export const UNAVAILABLE: JavaSource = {
  type: 'DependencyUnavailableException',
  about: 'the error for a call that no fallback can answer',
  imports: ['org.springframework.http.HttpStatus', 'org.springframework.web.bind.annotation.ResponseStatus'],
  code: `
/** A dependency could not answer, and neither could its fallback. The cause says why. */
@ResponseStatus(HttpStatus.SERVICE_UNAVAILABLE)
public class DependencyUnavailableException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    private final String dependency;

    DependencyUnavailableException(String dependency, Throwable cause) {
        super(dependency + " is unavailable", cause);
        this.dependency = dependency;
    }

    public String getDependency() {
        return dependency;
    }
}`,
};

/** A client's timeouts, from either form of the configuration. */
export const CLIENT_TIMEOUTS: JavaSource = {
  type: 'ClientTimeouts',
  about: "reads a client's timeouts from the YAML or the Java settings",
  imports: [
    'java.time.Duration',
    'java.util.Optional',
    'org.springframework.boot.context.properties.bind.Binder',
    'org.springframework.core.env.Environment',
  ],
  code: `
/** How long a client waits for a connection, and then for the headers and for each part of the body. */
record ClientTimeouts(Duration connectTimeout, Duration readTimeout) {

    /** Each timeout from the properties under a prefix, or else from the code. */
    static ClientTimeouts of(Environment environment, String prefix, Optional<ClientTimeouts> inCode) {
        return new ClientTimeouts(
                bind(environment, prefix + ".connect-timeout", inCode.map(ClientTimeouts::connectTimeout)),
                bind(environment, prefix + ".read-timeout", inCode.map(ClientTimeouts::readTimeout)));
    }

    private static Duration bind(Environment environment, String name, Optional<Duration> inCode) {
        return Binder.get(environment).bind(name, Duration.class)
                .orElseGet(() -> inCode.orElseThrow(() -> new IllegalStateException(name + " is not set")));
    }
}`,
};

/** The pool under RestClient and Feign. */
export const CONNECTION_POOLS: JavaSource = {
  type: 'ConnectionPools',
  about: 'makes a connection pool with timeouts and no retries',
  imports: [
    'org.apache.hc.client5.http.config.ConnectionConfig',
    'org.apache.hc.client5.http.config.RequestConfig',
    'org.apache.hc.client5.http.config.TlsConfig',
    'org.apache.hc.client5.http.impl.classic.CloseableHttpClient',
    'org.apache.hc.client5.http.impl.classic.HttpClients',
    'org.apache.hc.client5.http.impl.io.PoolingHttpClientConnectionManagerBuilder',
    'org.apache.hc.core5.util.TimeValue',
    'org.apache.hc.core5.util.Timeout',
  ],
  code: `
/** Makes Apache HttpClient pools. They are not beans, so no other part of the application can share them. */
final class ConnectionPools {

    private ConnectionPools() {
    }

    static CloseableHttpClient create(int size, ClientTimeouts timeouts) {
        Timeout connect = Timeout.of(timeouts.connectTimeout());
        Timeout read = Timeout.of(timeouts.readTimeout());
        return HttpClients.custom()
                .setConnectionManager(PoolingHttpClientConnectionManagerBuilder.create()
                        .setMaxConnTotal(size)
                        .setMaxConnPerRoute(size)
                        .setDefaultConnectionConfig(ConnectionConfig.custom()
                                .setConnectTimeout(connect)
                                .setSocketTimeout(read)
                                // With no retry, a connection that the server has closed would fail a call.
                                .setValidateAfterInactivity(TimeValue.ofMilliseconds(500))
                                .build())
                        .setDefaultTlsConfig(TlsConfig.custom().setHandshakeTimeout(connect).build())
                        .build())
                .setDefaultRequestConfig(RequestConfig.custom()
                        .setConnectionRequestTimeout(connect)
                        .setResponseTimeout(read)
                        .build())
                // By default it sends a request again after a 429, a 503 or a lost connection.
                .disableAutomaticRetries()
                .disableRedirectHandling()
                .disableCookieManagement()
                .build();
    }
}`,
};

/** The counters that the alert rules read beside Resilience4j's own metrics. */
export const COUNTERS: JavaSource = {
  type: 'ResilienceCounters',
  about: 'counts openings and bulkhead refusals, for the alert rules',
  imports: [
    'io.github.resilience4j.bulkhead.Bulkhead',
    'io.github.resilience4j.bulkhead.BulkheadRegistry',
    'io.github.resilience4j.circuitbreaker.CircuitBreaker',
    'io.github.resilience4j.circuitbreaker.CircuitBreaker.State',
    'io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry',
    'io.micrometer.core.instrument.Counter',
    'io.micrometer.core.instrument.MeterRegistry',
    'org.springframework.stereotype.Component',
  ],
  code: `
/**
 * Resilience4j shows a breaker's state and a bulkhead's use only as gauges, which miss whatever
 * comes and goes between two scrapes. These counters don't, and they exist from zero.
 */
@Component
class ResilienceCounters {

    ResilienceCounters(CircuitBreakerRegistry breakers, BulkheadRegistry bulkheads, MeterRegistry meters) {
        breakers.getAllCircuitBreakers().forEach(breaker -> countOpenings(breaker, meters));
        bulkheads.getAllBulkheads().forEach(bulkhead -> countRefusals(bulkhead, meters));
    }

    private static void countOpenings(CircuitBreaker breaker, MeterRegistry meters) {
        Counter fromClosed = meters.counter("circuitbreaker.openings", "name", breaker.getName(), "from", "closed");
        Counter again = meters.counter("circuitbreaker.openings", "name", breaker.getName(), "from", "half_open");
        breaker.getEventPublisher().onStateTransition(event -> {
            if (event.getStateTransition().getToState() == State.OPEN) {
                (event.getStateTransition().getFromState() == State.HALF_OPEN ? again : fromClosed).increment();
            }
        });
    }

    private static void countRefusals(Bulkhead bulkhead, MeterRegistry meters) {
        Counter refusals = meters.counter("bulkhead.refusals", "name", bulkhead.getName());
        bulkhead.getEventPublisher().onCallRejected(event -> refusals.increment());
    }
}`,
};
