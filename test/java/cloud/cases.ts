// The applications that Cloud.java starts. Each route has a breaker of its own, so one start answers many questions.

const LIMITER = 'spring.cloud.circuitbreaker.resilience4j';
const FEIGN = `spring.cloud.openfeign.circuitbreaker.enabled: true
spring.cloud.openfeign.client.config.default.readTimeout: 5000
`;
/** What Feign calls the breaker of Cloud.Api's one method. */
const FEIGN_BREAKER = 'ApigetString';
const DECLARED = `resilience4j.circuitbreaker.instances.${FEIGN_BREAKER}.slidingWindowSize: 20\n`;

const filter = (args) => `{ name: CircuitBreaker, args: { ${args} } }`;

function gateway(kind, filters, more) {
  const routes = Object.entries(filters).map(([id, each]) => {
    const [text, metadata = '{}'] = [each].flat();
    return `  - { id: ${id}, uri: "\${upstream}", predicates: ["Path=/${id}/**"], filters: [${text}], metadata: ${metadata} }`;
  });
  return {
    kind,
    routes: Object.keys(filters),
    yaml: `spring.cloud.gateway.server.${kind}.routes:\n${routes.join('\n')}\n${more}`,
  };
}

export const CASES = {
  Gateway: gateway(
    'webflux',
    {
      plain: filter('name: plain, fallbackUri: "forward:/fb"'),
      patient: filter('name: patient'),
      listed: filter('name: listed, statusCodes: [500, 503]'),
      named: filter('name: named, statusCodes: "NOT_FOUND,SERVICE_UNAVAILABLE"'),
      unrecorded: filter('name: unrecorded, statusCodes: [503]'),
      nameless: '{ name: CircuitBreaker }',
      short: '"CircuitBreaker=short,forward:/fb"',
      mapped: '"CircuitBreaker=mapped"',
      hasty: [filter('name: hasty'), '{ response-timeout: 1000 }'],
    },
    `${LIMITER}.disable-thread-pool: true
${LIMITER}.disable-time-limiter-map: { mapped: true, hasty: true }
resilience4j.timelimiter.instances.patient.timeoutDuration: 20s
resilience4j.circuitbreaker.instances.unrecorded.recordExceptions: java.util.concurrent.TimeoutException
`,
  ),
  'Gateway MVC': gateway(
    'webmvc',
    {
      path: filter('id: byPath, fallbackPath: /fb'),
      uri: filter('id: byUri, fallbackUri: "forward:/fb"'),
      listed: filter('id: listed, statusCodes: [500, 503]'),
      named: filter('id: named, statusCodes: "NOT_FOUND,SERVICE_UNAVAILABLE"'),
      short: '"CircuitBreaker=short"',
      mapped: filter('id: mapped'),
      misnamed: filter('name: misnamed'),
    },
    `${LIMITER}.disable-time-limiter: true
${LIMITER}.disable-time-limiter-map.mapped: false
`,
  ),
  Feign: { kind: 'feign', routes: [], yaml: FEIGN + DECLARED },
  'Feign with no thread pool': {
    kind: 'feign',
    routes: [],
    yaml: `${FEIGN}${DECLARED}${LIMITER}.disable-thread-pool: true
resilience4j.timelimiter.configs.default.timeoutDuration: 1s
`,
  },
};
