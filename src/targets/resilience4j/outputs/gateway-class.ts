import { RESILIENCE4J_VERSION } from '../settings.ts';
import { CLIENTS } from './clients.ts';
import type { Dependency } from './dependency.ts';
import { FALLBACKS } from './fallbacks.ts';
import { indented, type JavaSource } from './java-source.ts';

const ARTIFACTS = [
  'io.github.resilience4j:resilience4j-spring-boot3',
  'org.springframework.boot:spring-boot-starter-aop',
  'org.springframework.boot:spring-boot-starter-actuator',
  'io.micrometer:micrometer-registry-prometheus',
];

/** The class that a service calls: one guarded method and its fallback. */
export function gatewayClass(dependency: Dependency): JavaSource {
  const { type, instance } = dependency;
  const client = CLIENTS[dependency.client];
  const fallback = FALLBACKS[dependency.fallback](dependency);
  const { argument, artifacts = [], fields = [], parameters = [], setUp = [], imports = [] } = fallback;
  const result = client.isReactive ? `Mono<${fallback.result}>` : fallback.result;
  const parameter = `${argument.type} ${argument.name}`;
  const annotations = [
    `@CircuitBreaker(name = "${instance}", fallbackMethod = "fallback")`,
    ...(client.isReactive ? [`@TimeLimiter(name = "${instance}")`] : []),
    `@Bulkhead(name = "${instance}")`,
  ];
  const overloads = ['CallNotPermittedException', 'BulkheadFullException', ...client.failures].map(
    (exception) => `public ${result} fallback(${parameter}, ${exception} cause) {
        return recover(${argument.name}, cause);
    }`,
  );
  const constants = [
    ...(/\bNAME\b/.test(fallback.recover) ? [`private static final String NAME = "${instance}";`] : []),
    ...(fallback.constants === undefined ? [] : [fallback.constants]),
  ];
  const members = [
    constants.join('\n    '),
    [`${type}Http http`, ...fields].map((field) => `private final ${field};`).join('\n    '),
    `${type}Gateway(${parameters.length === 0 ? '' : '\n            '}${[`${type}Http http`, ...parameters].join(',\n            ')}) {
${indented(2, ['this.http = http;', ...setUp])}
    }`,
    `/**
     * ${fallback.promise}
     */
${indented(1, annotations)}
    public ${result} ${fallback.method}(${parameter}) {
        ${fallback.call}
    }`,
    `// One for each failure, so that the fallback hides no bug of this service's. They are public because
    // Resilience4j opens and closes access to a private one around each call, which races under load.`,
    ...overloads,
    `private ${result} recover(${parameter}, ${client.isReactive ? 'Exception' : 'RuntimeException'} cause) {
        ${fallback.recover}
    }`,
    ...(fallback.members === undefined ? [] : [fallback.members]),
  ];
  return {
    type: `${type}Gateway`,
    about: `the guarded call, which falls back to ${fallback.about}`,
    imports: [
      ...imports,
      ...client.imports,
      'io.github.resilience4j.bulkhead.BulkheadFullException',
      'io.github.resilience4j.bulkhead.annotation.Bulkhead',
      'io.github.resilience4j.circuitbreaker.CallNotPermittedException',
      'io.github.resilience4j.circuitbreaker.annotation.CircuitBreaker',
      'io.github.resilience4j.timelimiter.annotation.TimeLimiter',
      'org.springframework.beans.factory.annotation.Value',
      'org.springframework.stereotype.Service',
    ],
    code: `
// This file is yours to edit. The build needs these, with Resilience4j at ${RESILIENCE4J_VERSION}.
// Without the AOP starter, the annotations do nothing.
${[...ARTIFACTS, ...client.artifacts, ...artifacts].map((artifact) => `//   ${artifact}`).join('\n')}

/** The way to call ${instance}. Inject it: a call from inside this class would bypass the annotations. */
@Service
public class ${type}Gateway {

    ${members.join('\n\n    ')}
}`,
  };
}
