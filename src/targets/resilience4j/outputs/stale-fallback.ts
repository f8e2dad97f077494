import { CLIENTS } from './clients.ts';
import type { Dependency } from './dependency.ts';
import { type Fallback, statements } from './fallback.ts';

/** The gateway's code for a read that falls back to the caller's last good answer. */
export function staleFallback(dependency: Dependency): Fallback {
  const { type, clientKey, client } = dependency;
  const { fail, passClientErrors } = statements(dependency);
  const { isReactive } = CLIENTS[client];
  const unavailable = '() -> new DependencyUnavailableException(NAME, cause)';
  const { declaration, example, shared, find, call, answerStale } = isReactive
    ? {
        declaration: `/** Called on subscription, so it can read the Reactor context. If empty, the cache is not used. */
        Mono<String> current();`,
        example: '() -> ReactiveSecurityContextHolder.getContext().map(it -> it.getAuthentication().getName())',
        shared: '() -> Mono.just("shared")',
        find: `public Mono<Answer<String>> find(String id) {
        return Mono.defer(scope::current)
                .defaultIfEmpty("")
                .flatMap(owner -> self.findGuarded(cache.begin(owner, id)));
    }`,
        call: 'return http.find(read.id()).doOnNext(body -> cache.put(read, body)).map(Answer::live);',
        answerStale: `return Mono.justOrEmpty(cache.get(read))
                .switchIfEmpty(Mono.error(${unavailable}));`,
      }
    : {
        declaration: `/** Called on the caller's thread. If it returns null or a blank string, the cache is not used. */
        String current();`,
        example: '() -> CurrentUser.id()',
        shared: '() -> "shared"',
        find: `public Answer<String> find(String id) {
        return self.findGuarded(cache.begin(scope.current(), id));
    }`,
        call: `String body = http.find(read.id());
        cache.put(read, body);
        return Answer.live(body);`,
        answerStale: `return cache.get(read).orElseThrow(${unavailable});`,
      };
  return {
    about: 'a stale cache',
    artifacts: ['com.github.ben-manes.caffeine:caffeine'],
    constants: `
    /** Names whose answer a call gets, such as a user or a tenant. A cached answer never leaves its scope. */
    @FunctionalInterface
    public interface Scope {
        ${declaration}
    }`,
    fields: ['Scope scope', 'StaleCache cache'],
    parameters: [
      'Optional<Scope> scope',
      `@Value("\${clients.${clientKey}.stale-scope:}") String scopeProperty`,
      '// These two defaults were not measured. Set the age to the oldest answer that your users can accept.\n' +
        `            @Value("\${clients.${clientKey}.stale-max-age:10m}") Duration maxAge`,
      `@Value("\${clients.${clientKey}.stale-max-size:32MB}") DataSize maxSize`,
    ],
    setUp: [
      'this.scope = scope.orElseGet(() -> sharedScope(scopeProperty));',
      'this.cache = new StaleCache(maxAge, maxSize);',
    ],
    entry: `/**
     * The body at this id. If the dependency is unavailable, gives the last good body in the caller's
     * {@link Scope}, or fails with {@link DependencyUnavailableException} if there is none.
     */
    ${find}

    /** Drops the cached answers for this id, in every scope. Call it after changing or deleting what it names. */
    public void invalidate(String id) {
        cache.dropInEveryScope(id);
    }`,
    javadoc: 'The guarded part of {@link #find}. It is public only for the proxy that applies the annotations.',
    method: 'findGuarded',
    argument: { type: 'StaleCache.Read', name: 'read' },
    result: 'Answer<String>',
    call,
    recover: `if (StaleCache.isRevokedBy(${type}ClientErrors.status(cause))) {
            cache.drop(read);
            ${fail('cause')}
        }
        ${passClientErrors}
        ${answerStale}`,
    members: `/** Sharing must be asked for: as a default, it could give one user another's answer. */
    private static Scope sharedScope(String property) {
        if (!property.equals("shared")) {
            throw new IllegalStateException("""
                    %s: the stale cache needs to know whose answers it holds, and stale-scope is "%s".
                    If every caller gets the same answer, set clients.${clientKey}.stale-scope=shared.
                    Otherwise declare a bean that names the caller:
                        @Bean ${type}Gateway.Scope ${dependency.bean}Scope() {
                            return ${example};
                        }""".formatted(NAME, property));
        }
        return ${shared};
    }`,
    imports: ['java.time.Duration', 'java.util.Optional', 'org.springframework.util.unit.DataSize'],
  };
}
