export type { Reason } from './derive.ts';
export type { Incident } from './incidents.ts';
export { LogError, type LogOptions } from './logs/log-format.ts';
export { type Logs, readLogs } from './logs/read-logs.ts';
export { type Profile, profile } from './profile.ts';
export { type Decision, misjudged, type ReplayOptions, type ReplayResult, replay } from './replay.ts';
export type { Trace } from './trace.ts';
export { type StatedFacts, type Tuning, tune } from './tune.ts';
