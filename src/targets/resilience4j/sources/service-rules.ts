import { quote } from '../../../config/fields.ts';
import { fail, needs, pass, type Rules } from '../../../lint/rule.ts';
import { textOf } from '../config/placeholders.ts';
import { misnamings } from './misnamed-instances.ts';
import type { Service } from './service.ts';

/** AspectJ's weaver, and the starters that bring it. */
const BRINGS_AOP = /starteraop|aspectj|springaspects|starterdatajpa|starterintegration/;
/** Types that are certainly neither a CompletionStage nor reactive. */
const BLOCKING =
  /^(?:[a-z]+|String|Long|Integer|Boolean|Double|BigDecimal|List|Set|Map|Optional|ResponseEntity|Future)$|\[\]$/;

/** The rules on a whole service that hold only for Resilience4j. */
export const SERVICE_RULES: Rules<Service> = {
  'no-aop': {
    severity: 'warning',
    about: 'The code has annotations, and the build has no AOP starter.',
    check: ({ calls, build, sources }) => {
      const [first] = calls.flatMap(({ aspects }) => Object.values(aspects));
      if (first === undefined) return sources.files.length === 0 ? needs('the Java sources and the build file') : [];
      if (build === undefined) return needs('the Maven or Gradle build file');
      if (build.dependencies.some((each) => BRINGS_AOP.test(each))) return pass('AspectJ is in the build');
      if (build.hidden !== undefined) return needs(build.hidden);
      return fail({
        text: `there is no AOP starter in ${build.file}`,
        so: 'every annotation does nothing, unless another library brings AspectJ',
        fix: 'add spring-boot-starter-aop, or spring-boot-starter-aspectj for Spring Boot 4',
        at: first.at,
        instance: first.name,
      });
    },
  },

  'unusable-annotation': {
    severity: 'error',
    about: "An annotation is on a method that it can't guard.",
    check: ({ calls, sources, build, environment }) =>
      sources.files.length === 0
        ? needs('the Java sources')
        : calls.flatMap(({ method, aspects, file }) =>
            Object.values(aspects).flatMap(({ kind, isThreadPool, at, name: instance }) => {
              const modifier = method.modifiers.find((each) => ['private', 'static', 'final'].includes(each));
              if (modifier !== undefined) {
                const fix = 'make it an ordinary public method, and call it from another bean';
                const isWoven = build?.weaves || sources.mayUse(/EnableLoadTimeWeaving/);
                const mayUseInterface =
                  modifier === 'final' && textOf(environment, 'spring.aop.proxy-target-class') === 'false';
                return fail({
                  unless: isWoven
                    ? 'AspectJ weaves it'
                    : mayUseInterface
                      ? 'it is called through an interface'
                      : undefined,
                  text: `@${kind} is on a ${modifier} method`,
                  so: "Spring's proxy never applies it",
                  fix,
                  at,
                  instance,
                });
              }
              const isBlocking =
                BLOCKING.test(method.returns) || sources.find(method.returns, file)?.type.supertypes.length === 0;
              if (!isBlocking || !(kind === 'TimeLimiter' || isThreadPool)) return [];
              const text = `${isThreadPool ? 'a thread-pool @Bulkhead' : '@TimeLimiter'} is on ${method.name}, which returns ${method.returns}`;
              const fix = `return a CompletableFuture, or use ${isThreadPool ? 'a semaphore bulkhead' : "the client's own timeouts"}`;
              const unless = sources.mayUse(/(?:TimeLimiter|Bulkhead)AspectExt/)
                ? 'your AspectExt handles that type'
                : undefined;
              return fail({ text, so: 'every call throws', fix, at, instance, unless });
            }),
          ),
  },

  'misnamed-instance': {
    severity: 'error',
    about: 'An annotation names an undeclared instance, and one with almost that name goes unused.',
    check: (service) =>
      service.sources.files.length === 0
        ? needs('the Java sources')
        : misnamings(service).map(({ aspect: { kind, name, at }, meant }) => {
            const { unread, sources, environment } = service;
            const isInProfile = environment.inactive.flat().some(({ elements }) => elements[3]?.text === name);
            const isInCode = sources.mayUse(new RegExp(`${kind}Config(?:Customizer|\\s*\\.\\s*(?:custom|from))`));
            const elsewhere =
              unread.above ?? (isInProfile ? 'the profile that it runs with' : isInCode ? 'the code' : undefined);
            return fail({
              text: `@${kind} asks for ${quote(name)}, which is not declared`,
              so: `it gets the default settings, and those of ${quote(meant.name)} go unused`,
              fix: `rename the instance ${quote(meant.name)} to ${quote(name)}`,
              at,
              also: [meant.at],
              instance: name,
              unless: elsewhere && `${elsewhere} declares it`,
            });
          }),
  },
};
