import { knownValue } from '../../../lint/rule.ts';
import { clientTimeoutOf, routeTimeoutOf } from '../config/client-timeout.ts';
import { accompanies } from '../config/configuration.ts';
import { guardedRoutes } from '../config/gateway-routes.ts';
import type { TunedInstance } from '../tuned.ts';
import { type Change, changesTo, type TunedModule } from './changes.ts';
import type { Draft } from './draft.ts';
import { clientTimeoutProperty, type Edited, isBlockPinned, withChange, withClientTimeout } from './instance-edits.ts';
import { onAdditions, onClient, onExceptions, onHeld, onLeftOut, onProfiles } from './notes.ts';
import type { Parts } from './parts.ts';

/** A file with one instance's tuned values in it. */
export interface InstancePatch {
  readonly draft: Draft;
  /** Where the file still differs from what was replayed, one sentence each. */
  readonly left: readonly string[];
  /** What to know about the values that were written, one sentence each. */
  readonly notes: readonly string[];
}

/** Writes as much of an instance's recommendation as the file allows. */
export function withInstance(before: Draft, tuned: TunedInstance, parts: Parts): InstancePatch {
  const { name, breaker, bulkhead, timeouts } = tuned;
  let draft = before;
  const left: string[] = [];
  const take = (edited: Edited, wanted: Change['wanted']): void => {
    if (typeof edited === 'string') left.push(onLeftOut(wanted, edited));
    else draft = edited;
  };
  const write = (module: TunedModule, main: Change['writes']): void => {
    const changes = changesTo(draft.configuration, module, name, tuned);
    // Values that equal the defaults still need a block, if nothing else gives the instance this module.
    if (changes.length === 0 && !accompanies(draft.configuration.modules[module], name))
      changes.push({ module, wanted: main, writes: main });
    if (changes.length > 0 && isBlockPinned(draft, module, name))
      left.push(`Its ${module} block is pinned, so the patch leaves it alone.`);
    else for (const change of changes) take(withChange(draft, name, change), change.wanted);
  };

  write('circuitbreaker', { slidingWindowSize: breaker.slidingWindowSize });
  const limit = { maxConcurrentCalls: bulkhead.maxConcurrentCalls };
  if (parts.bulkhead === 'thread-pool') take('it has a thread-pool bulkhead instead', limit);
  else write('bulkhead', limit);

  const { environment } = before.configuration;
  const routes = guardedRoutes(environment).filter((each) => each.name === name);
  for (const phase of ['connect', 'read'] as const) {
    const key = `${phase}Timeout` as const;
    const isRoute = parts.isRoute && phase === 'read';
    const fact = isRoute ? routeTimeoutOf(environment, routes) : clientTimeoutOf(phase, environment, [name]);
    if (fact === undefined || knownValue(fact) === timeouts[key]) continue;
    const property = parts.isRoute ? undefined : clientTimeoutProperty(draft, name, phase);
    const shared = parts.isRoute ? "it is the gateway's to set" : 'the one in the file is for all clients';
    const otherwise = 'needs' in fact ? `it needs ${fact.needs}` : shared;
    take(property ? withClientTimeout(draft, name, property, timeouts[key]) : otherwise, { [key]: timeouts[key] });
  }

  const total = { timeoutDuration: timeouts.timeoutDuration };
  // A client that has a read timeout of its own is likely to block, and an annotation can't time a blocking call.
  const blocks = parts.timeLimiter === 'unseen' && clientTimeoutProperty(before, name, 'read') !== undefined;
  if (parts.timeLimiter === 'off') take("Spring Cloud's time limiter is switched off", total);
  else if (!blocks) write('timelimiter', total);

  return {
    draft,
    left: [...left, ...onExceptions(draft, name, parts)],
    notes: [
      ...onHeld(before, name, left),
      ...onAdditions(draft, name, parts, timeouts),
      ...onClient(parts, clientTimeoutOf('read', environment, [name]) !== undefined, timeouts),
      ...onProfiles(before, draft, name),
    ],
  };
}
