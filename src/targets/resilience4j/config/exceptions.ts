const WEB = 'org.springframework.web.client';
const REACTIVE = 'org.springframework.web.reactive.function.client';
const RUNTIME = 'java.lang.RuntimeException';

/** The parent of most of Spring's exceptions. */
export const NESTED = 'org.springframework.core.NestedRuntimeException';
/** The parent of what RestClient throws for a 4xx or 5xx. */
export const STATUS_CODE = `${WEB}.HttpStatusCodeException`;
/** What a full bulkhead throws. */
export const BULKHEAD_FULL = 'io.github.resilience4j.bulkhead.BulkheadFullException';
/** What an open breaker throws. */
export const NOT_PERMITTED = 'io.github.resilience4j.circuitbreaker.CallNotPermittedException';
/** What a rate limiter throws. */
export const RATE_LIMITED = 'io.github.resilience4j.ratelimiter.RequestNotPermitted';
/** What a time limiter throws. */
export const TIMED_OUT = 'java.util.concurrent.TimeoutException';

const CLIENT_STATUSES = [
  'NotFound',
  'BadRequest',
  'Unauthorized',
  'Forbidden',
  'MethodNotAllowed',
  'NotAcceptable',
  'Conflict',
  'Gone',
  'UnsupportedMediaType',
  'UnprocessableEntity',
];
const SERVER_STATUSES = ['ServiceUnavailable', 'InternalServerError', 'BadGateway', 'GatewayTimeout', 'NotImplemented'];
const nested = (outer: string, names: readonly string[]): string[] => names.map((name) => `${outer}$${name}`);

/** What each HTTP client throws, and the class to ignore for its 4xx. */
export const HTTP_CLIENTS = {
  RestClient: {
    prefix: WEB,
    clientErrors: nested(`${WEB}.HttpClientErrorException`, CLIENT_STATUSES),
    serverErrors: nested(`${WEB}.HttpServerErrorException`, SERVER_STATUSES),
    timeout: `${WEB}.ResourceAccessException`,
    ignore: `${WEB}.HttpClientErrorException`,
  },
  WebClient: {
    prefix: REACTIVE,
    clientErrors: nested(`${REACTIVE}.WebClientResponseException`, CLIENT_STATUSES),
    serverErrors: nested(`${REACTIVE}.WebClientResponseException`, SERVER_STATUSES),
    timeout: `${REACTIVE}.WebClientRequestException`,
    ignore: `${REACTIVE}.WebClientResponseException$NotFound and its 4xx siblings`,
  },
  Feign: {
    prefix: 'feign',
    clientErrors: nested('feign.FeignException', CLIENT_STATUSES),
    serverErrors: nested('feign.FeignException', SERVER_STATUSES),
    timeout: 'feign.RetryableException',
    ignore: 'feign.FeignException$FeignClientException',
  },
} as const;

/** RestClient stands for RestTemplate too, which throws the same classes. */
export type HttpClient = keyof typeof HTTP_CLIENTS;

const { RestClient, WebClient, Feign } = HTTP_CLIENTS;
const CHILDREN: Readonly<Record<string, readonly string[]>> = {
  'java.lang.Throwable': ['java.lang.Exception', 'java.lang.Error'],
  'java.lang.Exception': [RUNTIME, 'java.io.IOException', TIMED_OUT],
  'java.io.IOException': [
    'java.io.InterruptedIOException',
    'java.net.SocketException',
    'java.net.UnknownHostException',
  ],
  'java.io.InterruptedIOException': ['java.net.SocketTimeoutException'],
  'java.net.SocketException': ['java.net.ConnectException'],
  [RUNTIME]: [
    NESTED,
    'feign.FeignException',
    BULKHEAD_FULL,
    NOT_PERMITTED,
    RATE_LIMITED,
    'java.lang.IllegalArgumentException',
    'java.lang.IllegalStateException',
  ],
  [NESTED]: [`${WEB}.RestClientException`, `${REACTIVE}.WebClientException`],
  [`${WEB}.RestClientException`]: [`${WEB}.RestClientResponseException`, RestClient.timeout],
  [`${WEB}.RestClientResponseException`]: [STATUS_CODE],
  [STATUS_CODE]: [RestClient.ignore, `${WEB}.HttpServerErrorException`],
  [RestClient.ignore]: RestClient.clientErrors,
  [`${WEB}.HttpServerErrorException`]: RestClient.serverErrors,
  [`${REACTIVE}.WebClientException`]: [`${REACTIVE}.WebClientResponseException`, WebClient.timeout],
  [`${REACTIVE}.WebClientResponseException`]: [...WebClient.clientErrors, ...WebClient.serverErrors],
  'feign.FeignException': [Feign.ignore, 'feign.FeignException$FeignServerException', Feign.timeout],
  [Feign.ignore]: Feign.clientErrors,
  'feign.FeignException$FeignServerException': Feign.serverErrors,
};

/** The superclass of each well-known exception. */
export const SUPERCLASS: ReadonlyMap<string, string> = new Map(
  Object.entries(CHILDREN).flatMap(([parent, children]) => children.map((child) => [child, parent] as const)),
);

/** Whether a list holds this well-known class or a superclass of it. */
export function covers(list: readonly string[], thrown: string): boolean {
  const parent = SUPERCLASS.get(thrown);
  return list.includes(thrown) || (parent !== undefined && covers(list, parent));
}

/** Whether a class is the application's or another library's, so that what it stands for is unknown. */
export function isForeign(name: string): boolean {
  return (
    ![
      WEB,
      REACTIVE,
      'feign',
      'java',
      'javax',
      'io.github.resilience4j.bulkhead',
      'io.github.resilience4j.ratelimiter',
    ].some((prefix) => name.startsWith(`${prefix}.`)) && !SUPERCLASS.has(name)
  );
}

/** A class's name without its package. */
export function simpleName(name: string): string {
  return name.slice(name.lastIndexOf('.') + 1);
}
