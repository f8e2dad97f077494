import { CLIENTS } from './clients.ts';
import type { Dependency } from './dependency.ts';
import { type Fallback, statements } from './fallback.ts';
import { queueFallback } from './queue-fallback.ts';
import { staleFallback } from './stale-fallback.ts';

const READ = { method: 'find', argument: { type: 'String', name: 'id' } };

function none(dependency: Dependency): Fallback {
  const { fail, passClientErrors } = statements(dependency);
  return {
    ...READ,
    about: 'a clean, typed error',
    javadoc: 'The body at this id. Fails with {@link DependencyUnavailableException} if the dependency is unavailable.',
    result: 'String',
    call: 'return http.find(id);',
    recover: `${passClientErrors}
        ${fail('new DependencyUnavailableException(NAME, cause)')}`,
  };
}

function defaultValue(dependency: Dependency): Fallback {
  const { answer, passClientErrors } = statements(dependency);
  const { isReactive } = CLIENTS[dependency.client];
  return {
    ...READ,
    about: 'a default answer',
    javadoc: 'The body at this id, or the default if the dependency is unavailable.',
    constants: `/** A placeholder: replace it with an answer that your callers can use. */
    private static final String DEFAULT = "{}";`,
    result: 'Answer<String>',
    call: isReactive ? 'return http.find(id).map(Answer::live);' : 'return Answer.live(http.find(id));',
    recover: `${passClientErrors}
        ${answer('Answer.byDefault(DEFAULT)')}`,
  };
}

/** The code of each kind of fallback. */
export const FALLBACKS: Readonly<Record<Dependency['fallback'], (dependency: Dependency) => Fallback>> = {
  stale: staleFallback,
  queue: queueFallback,
  default: defaultValue,
  none,
};
