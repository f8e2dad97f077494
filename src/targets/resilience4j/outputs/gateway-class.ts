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
  const { argument, entry, artifacts = [], failures = [], imports = [] } = fallback;
  const self = entry === undefined ? [] : [`${type}Gateway self`];
  const fields = [...self, ...(fallback.fields ?? [])];
  const parameters = [
    ...self.map(
      (each) => `// This bean's proxy. A call on \`this\` would skip the annotations.\n            @Lazy ${each}`,
    ),
    ...(fallback.parameters ?? []),
  ];
  const setUp = [...self.map(() => 'this.self = self;'), ...(fallback.setUp ?? [])];
  const result = client.isReactive ? `Mono<${fallback.result}>` : fallback.result;
  const parameter = `${argument.type} ${argument.name}`;
  const annotations = [
    `@CircuitBreaker(name = "${instance}", fallbackMethod = "fallback")`,
    ...(client.isReactive ? [`@TimeLimiter(name = "${instance}")`] : []),
    `@Bulkhead(name = "${instance}")`,
  ];
  const overloads = ['CallNotPermittedException', 'BulkheadFullException', ...client.failures, ...failures].map(
    (exception) => `public ${result} fallback(${parameter}, ${exception} cause) {
        return recover(${argument.name}, cause);
    }`,
  );
  const constants = [
    ...(/\bNAME\b/.test(fallback.recover) ? [`private static final String NAME = "${instance}";`] : []),
    ...(fallback.constants === undefined ? [] : [fallback.constants]),
  ];
  const members = [
    constants.join('\n    ').replace(/^ +$/gm, ''),
    [`${type}Http http`, ...fields].map((field) => `private final ${field};`).join('\n    '),
    `${type}Gateway(${parameters.length === 0 ? '' : '\n            '}${[`${type}Http http`, ...parameters].join(',\n            ')}) {
${indented(2, ['this.http = http;', ...setUp])}
    }`,
    ...(entry === undefined ? [] : [entry]),
    `/** ${fallback.javadoc} */
${indented(1, annotations)}
    public ${result} ${fallback.method}(${parameter}) {
        ${fallback.call}
    }`,
    `// There is one overload for each expected failure, so that a bug in this service is not hidden by the fallback.
    // They are public because Resilience4j toggles access to a private method around each call, which races under load.`,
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
      'org.springframework.context.annotation.Lazy',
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
