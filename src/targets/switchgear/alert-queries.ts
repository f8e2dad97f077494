import type { MetricKey } from '../../config/metrics.ts';

/** Writes a metric's series, for the dependencies that the rules are about and with these further matchers. */
export type Series = (key: MetricKey, ...matchers: string[]) => string;

/** One alert for each service and dependency, however many instances it has. */
export const by = (aggregate: string, inner: string): string => `${aggregate} by (job, dependency) (${inner})`;

/** Leaves out the instances that `condition` holds for, and only those. */
export const except = (inner: string, condition: string): string =>
  `${inner} unless on (job, instance, dependency) ${condition}`;
/** Matches the instances that were in shadow for all of the last 5 minutes. It follows `and` or `unless`. */
export const inShadow = (series: Series): string =>
  `on (job, instance, dependency) min_over_time(${series('shadow')}[5m]) == 1`;
/** The instances that were in shadow at any time in the range. */
export const shadowWithin = (series: Series, range: string): string =>
  `max_over_time(${series('shadow')}[${range}]) == 1`;
/** The instances that were forced open at any time in the range. */
export const forcedOpenWithin = (series: Series, range: string): string =>
  `max_over_time(${series('forced', 'state="open"')}[${range}]) == 1`;

/**
 * The instances that have an incident, or had one in the last 5 minutes. So a blip between two scrapes is seen, and a
 * relapse or a restart continues the same alert. The breaker's state plays no part, since it flips with each probe.
 *
 * A breaker that gets no calls can't close. Its instance is left out after 15 minutes, or the alert would never end.
 */
export function inIncident(series: Series, scope: string, also = ''): string {
  const labels = `job, instance, dependency${also}`;
  const calls = (offset: string): string => `sum by (${labels}) (${series('calls')}${offset})`;
  const recent = `last_over_time(${series('incidentAge', `scope=~"${scope}"`)}[5m]) < 300`;
  return `${recent}\n  unless on (${labels}) ${calls('')} == ${calls(' offset 15m')}`;
}

/** Leaves out what another alert already reports, so that one cause raises one alert. `on` is what they must share. */
const unlessFiring = (matchers: string, on = 'job, dependency'): string =>
  `\nunless on (${on}) ALERTS{${matchers}, alertstate="firing"}`;
/** Leaves out a dependency whose own breaker has an alert. */
export const UNLESS_OPEN = unlessFiring('alertname="SwitchgearCircuitOpened", scope="dependency"');
/** A key's incident explains the fallbacks of its refused calls, but not failures: an open breaker sends few calls. */
export const UNLESS_KEY_OPEN = unlessFiring('alertname="SwitchgearCircuitOpened", scope="key"');
const UNLESS_OPERATION_OPEN = unlessFiring('alertname="SwitchgearOperationOpened"', 'job, dependency, operation');
/** Leaves out a dependency that has an alert for its breaker, its rate limit or an overload. */
export const UNLESS_EXPLAINED = UNLESS_OPEN + unlessFiring('alertname=~"SwitchgearRateLimited|SwitchgearOverloaded"');

/** With a `for` of over 3 minutes, this needs refusals that go on: one burst leaves the range too soon. */
export const refusing = (series: Series, reason: string): string =>
  `${by('sum', `increase(${series('refusals', `reason="${reason}"`)}[3m])`)} >= 10`;

/**
 * For each operation, so that a busy one can't hide another. A few events among a few calls are no rate. A write that is
 * queued behind others is a fallback with no call, hence the cap.
 */
export function share(series: Series, events: string, above: number, unless?: string): string {
  const count = (each: string): string => {
    const increase = `increase(${each}[5m])`;
    return `sum by (job, dependency, operation) (${unless === undefined ? increase : except(increase, unless)})`;
  };
  const high = `clamp_max(${count(events)} / ${count(series('calls'))}, 1) > ${above}\nand ${count(events)} >= 5`;
  return high + UNLESS_EXPLAINED + UNLESS_OPERATION_OPEN;
}
