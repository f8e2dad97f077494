// Each case is the files of one application. Spring says what they mean, so none has an expected value here.

const CB = 'resilience4j.circuitbreaker';
const yaml = (text, more = {}) => ({ files: { 'application.yml': text }, ...more });
const properties = (text, more = {}) => ({ files: { 'application.properties': text }, ...more });
const breakers = (configs, instances, more) => yaml(`${CB}:\n  configs: ${configs}\n  instances: ${instances}\n`, more);
const size = (value) => `${CB}.instances.a.slidingWindowSize: ${value}\n`;
const on = (profile, value) => `---\nspring.config.activate.on-profile: ${profile}\n${size(value)}`;
const REST = 'org.springframework.web.client';

const VALUES = {
  slidingWindowSize: [
    '20',
    '"20"',
    '010',
    '08',
    '0x10',
    '1_000',
    '1,000',
    '10.7',
    '1e2',
    '+7',
    '1:30',
    '0',
    '-1',
    '',
    '~',
    'true',
    '20 ',
    '2 0',
    '20 # calls',
    '3000000000',
    '20\u00a0',
  ],
  failureRateThreshold: ['50', '33.5', '50.', '50f', '5e1', '50%', '0.5', '50,5', '101', '" 50 "', '.5e2', '0x20'],
  waitDurationInOpenState: [
    '5000',
    '5s',
    '5S',
    '5s ',
    '5 s',
    '1.5s',
    '1m30s',
    '5sec',
    '2M',
    '1h',
    '1d',
    '1500000us',
    '500us',
    '+5s',
    '-5s',
    '0',
    '5000.0',
    '5_000',
    '010',
    'PT1.5S',
    'pt1m30s',
    'PT1,5S',
    'P1DT1H',
    'PT',
    'P1W',
    '',
  ],
  automaticTransitionFromOpenToHalfOpenEnabled: [
    'true',
    'TRUE',
    'tRuE',
    'yes',
    'on',
    'Off',
    'y',
    '1',
    '"1"',
    '0',
    'true ',
    'enabled',
    '',
  ],
  slidingWindowType: [
    'time_based',
    'time-based',
    'TimeBased',
    'TIME BASED',
    'TIME_BASED ',
    'TIME',
    '',
    '0',
    '1',
    '"1"',
  ],
  initialState: ['metrics-only', 'forced_open', 'off', '1', '4'],
  transitionToStateAfterWaitDuration: ['closed', 'HALF_OPEN', '2'],
  ignoreExceptions: [
    'java.io.IOException',
    'java.io.IOException, feign.FeignException$FeignClientException',
    'java.io.IOException,',
    'java.io.IOException java.lang.Error',
    '[java.io.IOException, java.lang.IllegalStateException]',
    `${REST}.HttpClientErrorException.NotFound`,
    'IOException',
    'java.io.IOException.class',
    '[]',
    '',
  ],
};

const spellings = Object.entries(VALUES).flatMap(([key, values]) =>
  values.flatMap((value) => [
    [`${key}: ${value}`, yaml(`${CB}.instances.a:\n  minimumNumberOfCalls: 11\n  ${key}: ${value}\n`)],
    [`${key}=${value}`, properties(`${CB}.instances.a.minimumNumberOfCalls=11\n${CB}.instances.a.${key}=${value}\n`)],
  ]),
);

export const CASES = {
  ...Object.fromEntries(spellings),

  'relaxed names': yaml(
    `Resilience4J:\n  circuit-breaker.INSTANCES:\n    a: { sliding_window_size: 7, MINIMUM-NUMBER-OF-CALLS: 3, failureratethreshold: 9 }\n  timeLimiter.instances.a.timeout-duration: 2s\n`,
  ),
  'dots in a key': yaml(`${CB}.instances.a: { sliding.window.size: 7, minimumNumberOfCalls: 3 }`),
  'names of instances': yaml(
    `${CB}.instances:\n  my_A-b: { slidingWindowSize: 1 }\n  "[x.y/Z]": { slidingWindowSize: 2 }\n  p/q: { slidingWindowSize: 3 }\n  s.t: { slidingWindowSize: 4 }\n  12: { slidingWindowSize: 5 }\n  no: { slidingWindowSize: 6 }\n  n: { slidingWindowSize: 7 }\n`,
  ),
  'two spellings of an instance': yaml(
    `${CB}.instances:\n  backendA: { slidingWindowSize: 1 }\n  backend-a: { minimumNumberOfCalls: 2 }\n`,
  ),
  'brackets keep their case': properties(
    `${CB}.instances[payA].slidingWindowSize=1\n${CB}.instances[paya].slidingWindowSize=2\n${CB}.instances.[b.c].slidingWindowSize=3`,
  ),
  'two spellings of a key': yaml(`${CB}.instances.a: { slidingWindowSize: 1, sliding-window-size: 2 }`),
  'a key both nested and dotted': yaml(`${CB}.instances.a:\n  slidingWindowSize: 1\n${size(2)}`),
  'a repeated YAML key': yaml(size(1) + size(2)),
  'a repeated property': properties(size(1) + size(2)),
  'only unknown keys': breakers('{ default: { slidingWindowSize: 4 } }', '{ a: { ringBufferSizeInClosedState: 9 } }', {
    undeclared: ['a'],
  }),
  'a parent with only unknown keys': breakers('{ base: { size: 4 } }', '{ a: { baseConfig: base } }'),
  'an instance with nothing under it': yaml(`${CB}.instances:\n  a:\n  b: { slidingWindowSize: 2 }\n`),
  'an instance that is an empty mapping': yaml(`${CB}.instances: { a: {} }`),
  'an instance with only an empty value': yaml(size('')),
  'instances with nothing under it': yaml(`${CB}:\n  instances:\n`),
  'a module with nothing under it': yaml(`${CB}:\nresilience4j.bulkhead.instances.a.maxConcurrentCalls: 3\n`),
  'a root with nothing under it': yaml('resilience4j:\n'),
  'a setting straight under instances': yaml(
    `${CB}.instances:\n  a: { slidingWindowSize: 2 }\n  minimumNumberOfCalls: 5\n`,
  ),
  'instances as a list': yaml(`${CB}.instances:\n  - name: a\n    slidingWindowSize: 2\n`),
  'a mapping for a number': yaml(`${CB}.instances.a: { slidingWindowSize: { value: 3 }, minimumNumberOfCalls: 2 }`),
  'a mapping for a duration': yaml(
    `${CB}.instances.a: { waitDurationInOpenState: { seconds: 3 }, minimumNumberOfCalls: 2 }`,
  ),
  'backends beside instances': yaml(
    `${CB}:\n  instances: { a: { slidingWindowSize: 1 } }\n  backends: { a: { minimumNumberOfCalls: 2 }, b: { slidingWindowSize: 3 } }\nresilience4j.timelimiter.backends.a.timeoutDuration: 3s\n`,
  ),
  'anchors and merges': yaml(
    `one: &one { slidingWindowSize: 1, minimumNumberOfCalls: 1 }\ntwo: &two { slidingWindowSize: 2, failureRateThreshold: &rate 22 }\n${CB}.instances:\n  a: *one\n  b: { minimumNumberOfCalls: 5, <<: [*one, *two] }\n  c: { slowCallRateThreshold: *rate }\n`,
  ),
  'an alias with no anchor': yaml(size('*none')),
  'a tag': yaml(size('!!str 010')),
  'a tab': yaml(`${CB}.instances.a:\n\tslidingWindowSize: 1\n`),
  'a byte-order mark in YAML': yaml(`\ufeff${size(3)}`),
  'a byte-order mark in properties': properties(`\ufeff${size(3)}`),
  'separators and continued lines': properties(
    `  ${CB}.instances.a.slidingWindowSize 3\r\n${CB}.instances.a.minimumNumberOfCalls : \\\r\n   4\r\n! comment\r\n${CB}.instances.\\u0062.ignoreExceptions = java.io.IOException,\\\n  java.lang.Error\n`,
  ),
  'indexed lists': properties(
    `${CB}.instances.a.ignoreExceptions[1]=java.io.IOException\n${CB}.instances.a.ignore-exceptions[0]=java.lang.Error\n${CB}.instances.b.recordExceptions[]=java.io.IOException, java.lang.Error\n${CB}.instances.c.recordExceptions.0=java.io.IOException\n`,
  ),
  'a gap in a list': properties(`${CB}.instances.a.ignoreExceptions[1]=java.io.IOException`),
  'commas in an item': yaml(`${CB}.instances.a.ignoreExceptions:\n  - java.io.IOException, java.lang.Error\n`),
  'a later list replaces an earlier': yaml(
    `${CB}.instances.a.ignoreExceptions: [java.io.IOException, java.lang.Error]\n---\n${CB}.instances.a.ignoreExceptions: [feign.FeignException]\n`,
  ),
  'a later empty value hides an earlier': yaml(`${size(3)}${CB}.instances.a.minimumNumberOfCalls: 2\n---\n${size('')}`),

  placeholders: yaml(
    `app: { windowSize: 7, wait: 3, via: "\${app.window-size}" }\n${CB}.instances.a:\n  slidingWindowSize: \${app.via}\n  waitDurationInOpenState: \${app.wait}s\n  minimumNumberOfCalls: \${NONE:\${NEITHER:12}}\n  failureRateThreshold: \${NONE:}\n  slowCallRateThreshold: \${app.windowSize:1}\n  permittedNumberOfCallsInHalfOpenState: \${app.WindowSize:2}\n  ignoreExceptions: \${NONE:java.io.IOException,java.lang.Error}\n`,
  ),
  'a placeholder that a profile fills': yaml(`${size(`\${n:1}`)}---\nspring.config.activate.on-profile: p\nn: 2\n`, {
    profiles: ['p'],
  }),

  'no profile': yaml(size(1) + on('p', 2) + on('default', 3)),
  'a profile from the file': yaml(`spring.profiles.active: p\n${size(1)}${on('p', 2)}${on('q', 3)}`),
  'a profile in place of that': yaml(`spring.profiles.active: q\n${size(1)}${on('p', 2)}${on('q', 3)}`, {
    profiles: ['p'],
  }),
  'documents keep their order': yaml(on('p', 2) + on('q', 3), { profiles: ['q', 'p'] }),
  'a later plain document wins': yaml(`${on('p', 2)}---\n${size(1)}`, { profiles: ['p'] }),
  ...Object.fromEntries(
    ['"!p"', 'p & q', 'p & !(q | r)', 'r | q', 'r, p', '[r, q]', '"!r & p"'].map((each) => [
      `on-profile: ${each}`,
      yaml(size(1) + on(each, 2), { profiles: ['p', 'q'] }),
    ]),
  ),
  'groups and includes': {
    files: {
      'application.yml': `spring.profiles: { active: p, include: [i], group.p: [g] }\n${size(1)}`,
      'application-i.yml': `${size(2)}${CB}.instances.a.minimumNumberOfCalls: 2\n${CB}.instances.a.failureRateThreshold: 2`,
      'application-p.yml': `${size(3)}${CB}.instances.a.minimumNumberOfCalls: 3`,
      'application-g.yml': size(4),
    },
  },
  'another default profile': {
    files: { 'application.yml': `spring.profiles.default: d\n${size(1)}`, 'application-d.yml': size(2) },
  },
  'a cloud platform': yaml(`${size(1)}---\nspring.config.activate.on-cloud-platform: heroku\n${size(2)}`),
  'profile files go by the order of profiles': {
    files: { 'application.yml': size(1), 'application-p.properties': size(2), 'config/application-q.yml': size(3) },
    profiles: ['q', 'p'],
  },
  'properties beat YAML': { files: { 'application.yml': size(1), 'application.properties': size(2) } },
  'yml beats yaml': { files: { 'application.yml': size(1), 'application.yaml': size(2) } },
  'the config folder beats the root': {
    files: { 'application.properties': size(1), 'config/application.yml': size(2) },
  },
  'documents in properties': properties(
    `${size(1)}#---\nspring.config.activate.on-profile=p\n${size(2)}!---\nspring.config.activate.on-profile=q\n${size(3)}`,
    { profiles: ['p'] },
  ),
  'a separator after a comment': properties(`${size(1)}# note\n#---\nspring.config.activate.on-profile=p\n${size(2)}`),
  'a separator before a comment': properties(`${size(1)}#---\n# note\nspring.config.activate.on-profile=p\n${size(2)}`),
  'a separator after a comment and a gap': properties(
    `${size(1)}# note\n\n#---\n\nspring.config.activate.on-profile=p\n${size(2)}`,
  ),
  imports: {
    files: {
      'application.yml': `spring.config.import: [classpath:one.yml, two.properties, "optional:none.yml"]\n${size(1)}`,
      'one.yml': `${size(2)}${CB}.instances.a.minimumNumberOfCalls: 2\n${CB}.instances.a.failureRateThreshold: 2`,
      'one-p.yml': `${CB}.instances.a.failureRateThreshold: 5`,
      'two.properties': size(3),
    },
    profiles: ['p'],
  },

  'the default config': breakers(
    '{ default: { slidingWindowSize: 4, minimumNumberOfCalls: 3 } }',
    '{ a: { slidingWindowSize: 5 } }',
    { undeclared: ['b'] },
  ),
  'a named config skips the default': breakers(
    '{ default: { slidingWindowSize: 4 }, base: { minimumNumberOfCalls: 3 } }',
    '{ a: { baseConfig: base } }',
    { undeclared: ['base'] },
  ),
  'a chain of configs': breakers(
    '{ default: { slidingWindowSize: 4 }, base: { baseConfig: default, minimumNumberOfCalls: 3 } }',
    '{ a: { baseConfig: base } }',
  ),
  "a config of the instance's name loses its parent": breakers(
    '{ default: { slidingWindowSize: 4 }, a: { baseConfig: default, minimumNumberOfCalls: 3 }, b: { baseConfig: default } }',
    '{ a: { failureRateThreshold: 9 } }',
    { undeclared: ['b'] },
  ),
  'a default with a parent': breakers(
    '{ default: { baseConfig: base }, base: { minimumNumberOfCalls: 3 } }',
    '{ a: { slidingWindowSize: 5 }, default: { slidingWindowSize: 6 } }',
  ),
  'a missing parent': breakers('{}', '{ a: { baseConfig: default } }'),
  'a parent in another spelling': breakers('{ myBase: { slidingWindowSize: 4 } }', '{ a: { baseConfig: my-base } }'),
  'a parent with a space after it': properties(
    `${CB}.configs.b.slidingWindowSize=4\n${CB}.instances.a.baseConfig=b \n`,
  ),
  'an empty parent': breakers('{ default: { slidingWindowSize: 4 } }', '{ a: { baseConfig: "" } }'),
  'a parent of its own name': breakers('{ a: { slidingWindowSize: 4 } }', '{ a: { baseConfig: a } }'),
  'an unused loop': breakers('{ x: { baseConfig: y }, y: { baseConfig: x } }', '{ a: { slidingWindowSize: 4 } }'),
  'other modules inherit the default': yaml(
    `resilience4j:\n  bulkhead:\n    configs: { default: { maxWaitDuration: 5 }, base: { maxConcurrentCalls: 3 }, b: { maxConcurrentCalls: 4 } }\n    instances: { a: { baseConfig: base }, b: { maxWaitDuration: 6 }, base: { baseConfig: base }, default: { maxConcurrentCalls: 9 } }\n  timelimiter:\n    configs: { default: { cancelRunningFuture: no }, base: { timeoutDuration: 3s } }\n    instances.a.baseConfig: base\n  retry: { configs.default.maxAttempts: 5, backends.a.waitDuration: 1s }\n`,
  ),
  "a bulkhead's default with a parent": yaml(
    'resilience4j.bulkhead.configs: { default: { baseConfig: b }, b: { maxConcurrentCalls: 3 } }',
  ),
  'a bulkhead of no calls': yaml('resilience4j.bulkhead.instances.a.maxConcurrentCalls: 0'),
  'a pool below its core': yaml(
    'resilience4j.thread-pool-bulkhead.instances.a: { maxThreadPoolSize: 2, coreThreadPoolSize: 3 }',
  ),

  'back-off': breakers(
    '{ base: { waitDurationInOpenState: 2s, enableExponentialBackoff: true, exponentialBackoffMultiplier: 3, exponentialMaxWaitDurationInOpenState: 20s }, plain: { waitDurationInOpenState: 3s } }',
    `{ kept: { baseConfig: base }, lost: { baseConfig: base, waitDurationInOpenState: 4s }, notOff: { baseConfig: base, enableExponentialBackoff: false }, apart: { baseConfig: plain, enableExponentialBackoff: true },
      uncapped: { waitDurationInOpenState: 4s, enableExponentialBackoff: true, exponentialMaxWaitDurationInOpenState: 5s }, unflagged: { waitDurationInOpenState: 4s, exponentialBackoffMultiplier: 2 },
      capped: { waitDurationInOpenState: 9s, enableExponentialBackoff: true, exponentialBackoffMultiplier: 2, exponentialMaxWaitDurationInOpenState: 5s }, random: { waitDurationInOpenState: 4s, enableRandomizedWait: true } }`,
  ),
  'a multiplier below 1': breakers(
    '{}',
    '{ a: { waitDurationInOpenState: 16s, enableExponentialBackoff: true, exponentialBackoffMultiplier: 0.5 } }',
  ),
  'back-off with a random wait': breakers(
    '{}',
    '{ a: { enableExponentialBackoff: true, enableRandomizedWait: true } }',
  ),
  'lists and predicates': breakers(
    '{ list: { ignoreExceptions: java.io.IOException, recordExceptions: java.lang.Error }, always: { ignoreExceptionPredicate: binding.Always }, all: { recordFailurePredicate: binding.Always } }',
    `{ kept: { baseConfig: list }, replaced: { baseConfig: list, ignoreExceptions: feign.FeignException }, emptied: { baseConfig: list, ignoreExceptions: [], recordExceptions: "" },
      dropped: { baseConfig: always, ignoreExceptions: java.io.IOException }, inherited: { baseConfig: always }, either: { baseConfig: list, recordFailurePredicate: binding.Always }, narrowed: { baseConfig: all, recordExceptions: java.io.IOException } }`,
  ),
};
