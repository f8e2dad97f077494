import type { InterceptingCall, Interceptor, InterceptorOptions, Metadata } from '@grpc/grpc-js';
import * as v from 'valibot';
import { ConfigError } from '../config/error.ts';
import { callback, group, quote } from '../config/fields.ts';
import { checkOptions } from '../config/resolve.ts';
import type { Key } from '../runtime/call/call-options.ts';
import type { Dependency } from '../runtime/dependency.ts';
import { GUARD, type Guard } from '../runtime/guard/guard.ts';
import { GuardedCall } from './guarded-call.ts';

/** A gRPC call that is about to start. */
export interface GrpcCall {
  /** Its package, service and method, as in `shop.Inventory/GetStock`. This is also the name of its operation. */
  readonly method: string;
  readonly metadata: Metadata;
}

/** The options of `grpcInterceptor()`. */
export interface GrpcInterceptorOptions {
  /** Picks the shard or tenant whose breaker judges a call, in place of the dependency's own. */
  key?: ((call: GrpcCall) => Key | undefined) | undefined;
  /** Says whether a call is safe to send twice, so that the dependency's `retry` applies to it. */
  idempotent?: ((call: GrpcCall) => boolean) | undefined;
}

const schema = group(
  {
    key: v.optional(callback("({ metadata }) => metadata.get('tenant')[0]?.toString()")),
    idempotent: v.optional(callback("({ method }) => method.includes('/Get')")),
  },
  '{ idempotent }',
);

/** grpc-js's `propagate.DEADLINE`. Nothing is imported from grpc-js, so that this works with any copy of it. */
const PROPAGATE_DEADLINE = 1;

/** A client interceptor for grpc-js that makes each of the client's calls a call of this dependency. */
export function grpcInterceptor(dependency: Dependency, options: GrpcInterceptorOptions = {}): Interceptor {
  const guard: Guard | undefined = Object(dependency)[GUARD];
  if (guard === undefined || guard.origin !== undefined) {
    const given = guard === undefined ? quote(dependency) : 'an HTTP dependency';
    throw new ConfigError(`grpcInterceptor(): was given ${given}; give what dependency() returns`);
  }
  const { key, idempotent } = checkOptions('grpcInterceptor()', schema, options) as GrpcInterceptorOptions;
  guard.scopesEveryCall = true;
  return (callOptions, nextCall) => {
    const method = callOptions.method_definition.path.replace(/^\//, '');
    const call = new GuardedCall(guard, callOptions, nextCall, (metadata) => ({
      operation: method,
      deadline: deadlineOf(callOptions),
      key: key?.({ method, metadata }),
      idempotent: idempotent?.({ method, metadata }),
    }));
    // grpc-js names the class here, but uses only its interface.
    return call as unknown as InterceptingCall;
  };
}

/** The caller's deadline, or that of the server's call that it is made for, if that is earlier. */
function deadlineOf({ deadline, parent, propagate_flags: flags }: InterceptorOptions): Date | undefined {
  const inherits = parent != null && (flags == null || (flags & PROPAGATE_DEADLINE) !== 0);
  const date = new Date(
    Math.min(
      Number(deadline ?? Number.POSITIVE_INFINITY),
      inherits ? Number(parent.getDeadline()) : Number.POSITIVE_INFINITY,
    ),
  );
  return Number.isNaN(date.getTime()) ? undefined : date;
}
