import { CLIENTS } from './clients.ts';
import type { Dependency } from './dependency.ts';
import type { JavaSource } from './java-source.ts';

/** The predicate for the breaker to ignore. No client has an exception class for every 4xx but 408 and 429. */
export function clientErrorsClass({ type, client }: Dependency): JavaSource {
  const { statusError, imports, title } = CLIENTS[client];
  return {
    type: `${type}ClientErrors`,
    about: `the ${title} errors that the breaker ignores`,
    imports: [...imports, 'java.util.function.Predicate'],
    code: `
/**
 * Matches the answers of a healthy dependency to a request that it won't serve: any 4xx but 408
 * and 429, and a redirect. The breaker ignores these, and the fallback lets them through.
 */
public class ${type}ClientErrors implements Predicate<Throwable> {

    @Override
    public boolean test(Throwable error) {
        return matches(error);
    }

    static boolean matches(Throwable error) {
        int status = status(error);
        return status >= 300 && status < 500 && status != 408 && status != 429;
    }

    /** The response's status, or -1 where there was none. */
    static int status(Throwable error) {
        return error instanceof ${statusError.type} response ? ${statusError.status} : -1;
    }
}`,
  };
}
