import type { Metadata, StatusObject } from '@grpc/grpc-js';
import { SwitchgearError } from '../runtime/errors/errors.ts';

/** The status codes that the interceptor deals with. */
export const OK = 0;
export const CANCELLED = 1;
export const DEADLINE_EXCEEDED = 4;
const INTERNAL = 13;
const UNAVAILABLE = 14;

/** A status as an error, with the fields of grpc-js's own `ServiceError`. This is what `classify` is shown. */
export class StatusError extends Error implements StatusObject {
  readonly code: StatusObject['code'];
  readonly details: string;
  readonly metadata: Metadata;

  constructor({ code, details, metadata }: StatusObject) {
    super(`${code}: ${details}`);
    this.code = code;
    this.details = details;
    this.metadata = metadata;
  }
}

/** Empty metadata, from the same copy of grpc-js as `sample`. */
export function metadataLike(sample: Metadata): Metadata {
  return new (sample.constructor as new () => Metadata)();
}

/**
 * The status of a call that ended with `error`. grpc-js builds its own error from a status, and keeps the metadata. So
 * an error of ours travels as that metadata's `cause`, where `unavailable()` looks for it.
 */
export function statusOfError(error: unknown, sample: Metadata, wasCancelled: boolean): StatusObject {
  if (error instanceof StatusError) return { code: error.code, details: error.details, metadata: error.metadata };
  const metadata = Object.defineProperty(metadataLike(sample), 'cause', { value: error });
  const details = error instanceof Error ? error.message : String(error);
  if (!(error instanceof SwitchgearError)) return { code: wasCancelled ? CANCELLED : INTERNAL, details, metadata };
  return { code: error.code === 'TIMEOUT' ? DEADLINE_EXCEEDED : UNAVAILABLE, details, metadata };
}
