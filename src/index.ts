export type { Duration } from './config/duration.ts';
export { ConfigError } from './config/error.ts';
export type {
  BreakerOptions,
  BulkheadOptions,
  CallResult,
  Classify,
  Clock,
  DependencyOptions,
  RecordOptions,
  TimeoutOptions,
} from './config/options.ts';
export type { BreakerState, TransitionReason } from './core/breaker.ts';
export type { Settings } from './core/settings.ts';
export type { Outcome, Verdict } from './core/verdict.ts';
export type { CallContext } from './runtime/attempt.ts';
export type { CallerLimits, CallOptions } from './runtime/call-options.ts';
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
export type { CallEvent, DependencyEvents, FallbackEvent, OutcomeReason, TransitionEvent } from './runtime/events.ts';
export type { Operation, OperationOptions, Sourced } from './runtime/operation.ts';
export type { Stats } from './runtime/stats.ts';
