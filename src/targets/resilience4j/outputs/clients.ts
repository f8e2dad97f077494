import type { Dependency } from './dependency.ts';

/** What the generated code needs to know of an HTTP client. */
export interface Client {
  readonly title: string;
  /** Whether its calls return a `Mono`, which a time limiter can cut short. */
  readonly isReactive: boolean;
  /** As Maven's `group:artifact`. */
  readonly artifacts: readonly string[];
  /** The exception that carries a response's status, and how to read it from one named `response`. */
  readonly statusError: { readonly type: string; readonly status: string };
  /** A Java expression for the error that it throws on an `int status`. */
  readonly errorOfStatus: string;
  /** The exceptions that cover every way in which its calls fail. */
  readonly failures: readonly string[];
  /** The client's own exceptions for a failure to connect. The JDK's are not listed here. */
  readonly connectFailures: readonly string[];
  /** The imports for the Java types that the other fields name. */
  readonly imports: readonly string[];
}

const WEB = 'org.springframework.boot:spring-boot-starter-web';
const APACHE_FAILURES = ['ConnectTimeoutException', 'ConnectionRequestTimeoutException'];
const APACHE_IMPORTS = [
  'org.apache.hc.client5.http.ConnectTimeoutException',
  'org.apache.hc.core5.http.ConnectionRequestTimeoutException',
];

/** Each client that `tune` can write for. */
export const CLIENTS: Readonly<Record<Dependency['client'], Client>> = {
  restclient: {
    title: 'RestClient',
    isReactive: false,
    artifacts: [WEB, 'org.apache.httpcomponents.client5:httpclient5'],
    statusError: { type: 'RestClientResponseException', status: 'response.getStatusCode().value()' },
    errorOfStatus: 'new RestClientResponseException("", status, "", null, null, null)',
    failures: ['RestClientException'],
    connectFailures: APACHE_FAILURES,
    imports: [
      ...APACHE_IMPORTS,
      'org.springframework.web.client.RestClientException',
      'org.springframework.web.client.RestClientResponseException',
    ],
  },
  webclient: {
    title: 'WebClient',
    isReactive: true,
    artifacts: ['org.springframework.boot:spring-boot-starter-webflux', 'io.github.resilience4j:resilience4j-reactor'],
    statusError: { type: 'WebClientResponseException', status: 'response.getStatusCode().value()' },
    errorOfStatus: 'WebClientResponseException.create(status, "", HttpHeaders.EMPTY, new byte[0], null)',
    failures: ['WebClientException', 'TimeoutException'],
    connectFailures: [],
    imports: [
      'java.util.concurrent.TimeoutException',
      'org.springframework.http.HttpHeaders',
      'org.springframework.web.reactive.function.client.WebClientException',
      'org.springframework.web.reactive.function.client.WebClientResponseException',
      'reactor.core.publisher.Mono',
    ],
  },
  feign: {
    title: 'Feign',
    isReactive: false,
    artifacts: [WEB, 'io.github.openfeign:feign-hc5'],
    statusError: { type: 'FeignException', status: 'response.status()' },
    errorOfStatus: `FeignException.errorStatus("", Response.builder()
                .status(status)
                .request(Request.create(Request.HttpMethod.GET, "/", Map.of(), Request.Body.empty(), null))
                .build())`,
    failures: ['FeignException'],
    connectFailures: APACHE_FAILURES,
    imports: [...APACHE_IMPORTS, 'feign.FeignException', 'feign.Request', 'feign.Response', 'java.util.Map'],
  },
};
