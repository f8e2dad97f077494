export type { Estimate } from './base/estimate.ts';
export type { Reason } from './base/reason.ts';
export type { Trace } from './base/trace.ts';
export type { Change } from './explain/changes.ts';
export type { Verdict } from './explain/verdict.ts';
export type { HistoryOptions } from './history/options.ts';
export { readHistory } from './history/read-history.ts';
export type { Incident } from './incidents/incidents.ts';
export { LogError, type LogOptions } from './logs/log-format.ts';
export { type Logs, readLogs } from './logs/read-logs.ts';
export type { StatedFacts } from './plan/plan.ts';
export { type InstanceView, type LogCoverage, oneInstance } from './profile/one-instance.ts';
export { type Profile, profile } from './profile/profile.ts';
export {
  type Decision,
  type LostTo,
  misjudged,
  type ReplayOptions,
  type ReplayResult,
  replay,
} from './replay/replay.ts';
export type { Comparison } from './search/recommend.ts';
export { type StatedTraffic, tuneFromFacts } from './stated-traffic.ts';
export { type Tuning, tune } from './tune.ts';
