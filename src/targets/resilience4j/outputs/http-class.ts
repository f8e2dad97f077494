import { CLIENTS } from './clients.ts';
import type { Dependency } from './dependency.ts';
import type { JavaSource } from './java-source.ts';

/** The parts of the class that differ by client. */
interface Parts {
  readonly fields: string;
  /** The type of the builder that Spring Boot provides, where there is one. */
  readonly builder?: string;
  readonly setUp: string;
  readonly call: string;
  readonly close: string;
  readonly imports: readonly string[];
}

const APACHE = {
  close: `public void close() throws IOException {
        pool.close();
    }`,
  imports: ['java.io.IOException', 'org.apache.hc.client5.http.impl.classic.CloseableHttpClient'],
};

function restClient({ fallback }: Dependency): Parts {
  return {
    fields: `private final CloseableHttpClient pool;
    private final RestClient client;`,
    builder: 'RestClient.Builder',
    setUp: `pool = ConnectionPools.create(size, timeouts);
        client = builder.baseUrl(url)
                .requestFactory(new HttpComponentsClientHttpRequestFactory(pool))
                // Otherwise a redirect would pass for a success.
                .defaultStatusHandler(HttpStatusCode::is3xxRedirection, (request, response) -> {
                    throw new RestClientResponseException("Redirected", response.getStatusCode(),
                            response.getStatusText(), response.getHeaders(), null, null);
                })
                .build();`,
    call:
      fallback === 'queue'
        ? `String send(Write write) {
        String body = client.post()
                .contentType(MediaType.APPLICATION_JSON)
                .header("Idempotency-Key", write.idempotencyKey())
                .body(write.json())
                .retrieve()
                .body(String.class);
        return WebPageException.check(Objects.requireNonNullElse(body, ""));
    }`
        : `String find(String id) {
        String body = client.get().uri("/{id}", id).retrieve().body(String.class);
        return Objects.requireNonNullElse(body, "");
    }`,
    close: APACHE.close,
    imports: [
      ...APACHE.imports,
      'org.springframework.http.client.HttpComponentsClientHttpRequestFactory',
      'org.springframework.web.client.RestClient',
    ],
  };
}

function webClient({ instance, fallback }: Dependency): Parts {
  return {
    fields: `private final ConnectionProvider pool;
    private final WebClient client;`,
    builder: 'WebClient.Builder',
    setUp: `pool = ConnectionProvider.builder("${instance}")
                .maxConnections(size)
                .pendingAcquireTimeout(timeouts.connectTimeout())
                .maxIdleTime(Duration.ofSeconds(30))
                .build();
        HttpClient http = HttpClient.create(pool)
                .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, (int) timeouts.connectTimeout().toMillis())
                .responseTimeout(timeouts.readTimeout())
                .disableRetry(true);
        client = builder.baseUrl(url)
                .clientConnector(new ReactorClientHttpConnector(http))
                // Otherwise a healthy answer of over 256 KB would be an error, and count against the breaker.
                .codecs(codecs -> codecs.defaultCodecs().maxInMemorySize(-1))
                // Otherwise a redirect would pass for a success.
                .defaultStatusHandler(HttpStatusCode::is3xxRedirection, ClientResponse::createException)
                .build();`,
    call:
      fallback === 'queue'
        ? `Mono<String> send(Write write) {
        return client.post()
                .contentType(MediaType.APPLICATION_JSON)
                .header("Idempotency-Key", write.idempotencyKey())
                .bodyValue(write.json())
                .retrieve()
                .bodyToMono(String.class)
                .defaultIfEmpty("")
                .map(WebPageException::check);
    }`
        : `Mono<String> find(String id) {
        return client.get().uri("/{id}", id).retrieve().bodyToMono(String.class).defaultIfEmpty("");
    }`,
    close: `public void close() {
        pool.dispose();
    }`,
    imports: [
      'io.netty.channel.ChannelOption',
      'java.time.Duration',
      'org.springframework.http.client.reactive.ReactorClientHttpConnector',
      'org.springframework.web.reactive.function.client.ClientResponse',
      'org.springframework.web.reactive.function.client.WebClient',
      'reactor.netty.http.client.HttpClient',
      'reactor.netty.resources.ConnectionProvider',
    ],
  };
}

function feign({ fallback }: Dependency): Parts {
  const [method, call] =
    fallback === 'queue'
      ? [
          `@RequestLine("POST")
        @Headers({"Content-Type: application/json", "Idempotency-Key: {key}"})
        String send(@Param("key") String key, String json);`,
          `String send(Write write) {
        String body = client.send(write.idempotencyKey(), write.json());
        return WebPageException.check(Objects.requireNonNullElse(body, ""));
    }`,
        ]
      : [
          `@RequestLine(value = "GET /{id}", decodeSlash = false)
        String find(@Param("id") String id);`,
          `String find(String id) {
        // Feign leaves an id alone if it looks encoded already, which would make "a%20b" mean "a b".
        return Objects.requireNonNullElse(client.find(UriUtils.encode(id, StandardCharsets.UTF_8)), "");
    }`,
        ];
  return {
    fields: `interface Api {
        ${method}
    }

    private final CloseableHttpClient pool;
    private final Api client;`,
    setUp: `pool = ConnectionPools.create(size, timeouts);
        client = Feign.builder()
                .client(new ApacheHttp5Client(pool))
                .options(new Request.Options(timeouts.connectTimeout(), timeouts.readTimeout(), false))
                .retryer(Retryer.NEVER_RETRY)
                .target(Api.class, url);`,
    call,
    close: APACHE.close,
    imports: [
      ...APACHE.imports,
      ...['Feign', 'Headers', 'Param', 'RequestLine', 'Retryer', 'hc5.ApacheHttp5Client'].map(
        (name) => `feign.${name}`,
      ),
      'java.nio.charset.StandardCharsets',
      'org.springframework.web.util.UriUtils',
    ],
  };
}

const PARTS = { restclient: restClient, webclient: webClient, feign };

/** A dependency's HTTP client, with a connection pool of its own. */
export function httpClass(dependency: Dependency): JavaSource {
  const { type, bean, instance, clientKey, client } = dependency;
  const { fields, builder, setUp, call, close, imports } = PARTS[client](dependency);
  return {
    type: `${type}Http`,
    about: `a ${CLIENTS[client].title} client with its own connection pool`,
    imports: [
      ...imports,
      ...CLIENTS[client].imports,
      'io.github.resilience4j.bulkhead.BulkheadRegistry',
      'java.util.Objects',
      'java.util.Optional',
      'org.springframework.beans.factory.annotation.Qualifier',
      'org.springframework.beans.factory.annotation.Value',
      'org.springframework.core.env.Environment',
      'org.springframework.http.HttpStatusCode',
      'org.springframework.http.MediaType',
      'org.springframework.stereotype.Component',
    ],
    code: `
/**
 * The HTTP requests, with no breaker or bulkhead: only {@link ${type}Gateway} should call them. The pool
 * serves no other dependency, has a connection for each place in the bulkhead, and never retries a request.
 */
@Component
class ${type}Http implements AutoCloseable {

    ${fields}

    ${type}Http(
            @Value("\${clients.${clientKey}.url}") String url,
            @Qualifier("${bean}Timeouts") Optional<ClientTimeouts> timeoutsInCode,
            Environment environment,
            BulkheadRegistry bulkheads${builder === undefined ? '' : `,\n            ${builder} builder`}) {
        ClientTimeouts timeouts = ClientTimeouts.of(environment, "clients.${clientKey}", timeoutsInCode);
        int size = bulkheads.bulkhead("${instance}").getBulkheadConfig().getMaxConcurrentCalls();
        ${setUp}
    }

    ${call}

    @Override
    ${close}
}`,
  };
}
