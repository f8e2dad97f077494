export { graphqlErrors } from './clients/graphql.ts';
export type { Duration } from './config/duration.ts';
export { ConfigError } from './config/error.ts';
export type {
  BreakerOptions,
  BulkheadOptions,
  CallResult,
  Classify,
  Clock,
  DependencyOptions,
  KeyOptions,
  OperationTimeoutOptions,
  OptionChanges,
  RecordOptions,
  RetryOptions,
  TimeoutOptions,
} from './config/options.ts';
export type { Forced, Settings } from './core/settings.ts';
export type { Learned } from './core/snapshot.ts';
export type { BreakerState, TransitionReason } from './core/transition.ts';
export type { Diagnosis, Outcome, Verdict } from './core/verdict.ts';
export {
  NotQueuedError,
  type NotQueuedReason,
  SecondWriteError,
  WriteInDoubtError,
  WriteRefusedError,
} from './outbox/errors.ts';
export type { Changed, Outbox, OutboxOptions } from './outbox/outbox.ts';
export { type Queued, type QueueOptions, queue, type ReconcileOptions, reconcile } from './outbox/queue.ts';
export type { QueuedWrite } from './outbox/queued-operation.ts';
export type { EntryFilter, EntryState, OutboxEntry } from './outbox/store/entries.ts';
export { OutboxError } from './outbox/store/outbox-error.ts';
export type { CallContext } from './runtime/call/attempt-context.ts';
export type { CallOptions, Key } from './runtime/call/call-options.ts';
export type { Default } from './runtime/call/default-fallback.ts';
export type { CallerLimits } from './runtime/call/limits.ts';
export type { Sourced, Strategy, StrategyOption } from './runtime/call/strategy.ts';
export { type Dependency, dependency } from './runtime/dependency.ts';
export {
  BulkheadFullError,
  CircuitOpenError,
  ClosedError,
  type ErrorCode,
  SwitchgearError,
  TimeoutError,
  type TimeoutPhase,
  UpstreamFailedError,
  WrongOriginError,
} from './runtime/errors/errors.ts';
export { NotSentError } from './runtime/errors/not-sent.ts';
export { type Unavailable, unavailable } from './runtime/errors/unavailable.ts';
export type { Snapshot } from './runtime/guard/snapshot.ts';
export type { Operation, OperationOptions } from './runtime/operation.ts';
export { type Closable, type Leftovers, type ShutdownOptions, shutdown } from './runtime/shutdown.ts';
export type { GuardedStream, StreamOptions } from './runtime/stream/stream.ts';
export type { Backlog } from './runtime/telemetry/backlog.ts';
export type {
  CallEvent,
  DeliveryEvent,
  DeliveryOutcome,
  DependencyEvents,
  FallbackEvent,
  FallbackKind,
  FallbackSource,
  IncidentEvent,
  OutcomeReason,
  RefusalReason,
  ShadowReason,
  TransitionEvent,
} from './runtime/telemetry/events.ts';
export type { Incident, IncidentReason } from './runtime/telemetry/incidents.ts';
export type { KeyStats, Stats } from './runtime/telemetry/stats.ts';
export type { CacheStore } from './stale/shared-entries.ts';
export { type StaleOptions, stale } from './stale/stale.ts';
