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
  OptionChanges,
  RecordOptions,
  RetryOptions,
  TimeoutOptions,
} from './config/options.ts';
export type { BreakerState, TransitionReason } from './core/breaker.ts';
export type { Forced, Settings } from './core/settings.ts';
export type { Outcome, Verdict } from './core/verdict.ts';
export { OutboxError } from './fallback/outbox/database.ts';
export type { Changed, EntryFilter, EntryState, OutboxEntry } from './fallback/outbox/entries.ts';
export type { QueuedWrite } from './fallback/outbox/hold.ts';
export type { Outbox, OutboxOptions } from './fallback/outbox/outbox.ts';
export { type Queued, type QueueOptions, queue, type ReconcileOptions, reconcile } from './fallback/queue.ts';
export { type StaleOptions, stale } from './fallback/stale.ts';
export type { CacheStore } from './fallback/stale-cache.ts';
export type { CallContext } from './runtime/attempt.ts';
export type { Backlog } from './runtime/backlog.ts';
export type { CallerLimits, CallOptions, Key } from './runtime/call-options.ts';
export type { Default } from './runtime/default-fallback.ts';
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
} from './runtime/errors.ts';
export type {
  CallEvent,
  DeliveryEvent,
  DeliveryOutcome,
  DependencyEvents,
  FallbackEvent,
  FallbackKind,
  OutcomeReason,
  RefusalReason,
  ShadowReason,
  TransitionEvent,
} from './runtime/events.ts';
export type { Operation, OperationOptions } from './runtime/operation.ts';
export { type Closable, type Leftovers, type ShutdownOptions, shutdown } from './runtime/shutdown.ts';
export type { Snapshot } from './runtime/snapshot.ts';
export type { KeyStats, Stats } from './runtime/stats.ts';
export type { FallbackSource, Sourced, Strategy, StrategyOption } from './runtime/strategy.ts';
export {
  NotQueuedError,
  type NotQueuedReason,
  NotSentError,
  SecondWriteError,
  WriteInDoubtError,
  WriteRefusedError,
} from './runtime/write-errors.ts';
