import { feignSwitch, hasTimeLimiter } from '../config/cloud-switches.ts';
import { accompanies, type Configuration, declares } from '../config/configuration.ts';
import { guardedRoutes } from '../config/gateway-routes.ts';

/** What the files show of the parts that a breaker's calls go through. */
export interface Parts {
  readonly isNamed: boolean;
  readonly isRoute: boolean;
  /** Whether Spring Cloud makes the calls, and so adds a time limiter and a bulkhead with no annotation. */
  readonly isCloud: boolean;
  readonly bulkhead: 'semaphore' | 'thread-pool' | 'unseen';
  readonly timeLimiter: 'used' | 'off' | 'unseen';
}

/** The parts of the breaker with this name. */
export function partsOfBreaker({ modules, environment }: Configuration, name: string): Parts {
  const route = guardedRoutes(environment).find((each) => each.name === name);
  const isCloud = route !== undefined || feignSwitch(environment) !== undefined;
  const isPooled = accompanies(modules['thread-pool-bulkhead'], name) && !declares(modules.bulkhead, name);
  const isOff = hasTimeLimiter(environment, name, route?.isMvc ?? true) === false;
  return {
    isNamed: route !== undefined || declares(modules.circuitbreaker, name),
    isRoute: route !== undefined,
    isCloud,
    bulkhead: isPooled ? 'thread-pool' : accompanies(modules.bulkhead, name) ? 'semaphore' : 'unseen',
    timeLimiter: isCloud && isOff ? 'off' : isCloud || accompanies(modules.timelimiter, name) ? 'used' : 'unseen',
  };
}
