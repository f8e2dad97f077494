import type { Diagnosis, Verdict } from '../core/verdict.ts';

/**
 * What went wrong with a call, in terms that fit every client. The first six come from a healthy server.
 * - `invalid`: the request is wrong, as with a 400.
 * - `missing`: what it names doesn't exist, as with a 404.
 * - `conflict`: the data is not as it expects, as with a 409. An earlier copy of the same write may be the reason.
 * - `unauthenticated` and `forbidden`: as with a 401 and a 403.
 * - `contention`: it lost a race with another call and was undone, so it may well pass next time.
 * - `throttled`: the server gets too many calls, as with a 429.
 * - `cancelled`: either side broke it off.
 * - `failed`: the server is in trouble, or the error is not one that we know.
 */
export type FaultKind =
  | 'invalid'
  | 'missing'
  | 'conflict'
  | 'unauthenticated'
  | 'forbidden'
  | 'contention'
  | 'throttled'
  | 'cancelled'
  | 'failed';

/** All that a client's error says of a call. */
export interface Fault {
  readonly kind: FaultKind;
  /** The client's own name for it. Errors with the same code are alike. */
  readonly code: string;
  /** The wait that the server asked for. */
  readonly retryAfterMs?: number | undefined;
  /** Set if the client found the mistake itself and sent nothing, so that the server may be down all the same. */
  readonly unsent?: boolean | undefined;
  /** Set if some of the call may have taken effect although it was refused, as with a batch. */
  readonly partial?: boolean | undefined;
  /** How often the client sent the call, if it says. The error tells only of the last time. */
  readonly tries?: number | undefined;
}

/** An error, or a part of one, whose fields may hold anything. */
export type Shape = Readonly<Record<string, unknown>>;

/** What a log may have kept of an error besides its code. */
export interface Circumstances {
  readonly message?: string | undefined;
  /** The HTTP status. */
  readonly status?: number | undefined;
}

/** One row of the table: how to know the errors of a client, live and in a log. */
export interface Client {
  /** Reads an error by its shape. Gives undefined if this client didn't make it. */
  faultOf(error: Shape): Fault | undefined;
  /** Matches OpenTelemetry's names for its system, as in `db.system` and `rpc.system`. */
  readonly systems: RegExp;
  /** Matches those of its codes that can be told from any other client's. */
  readonly ownCodes: RegExp;
  /** Reads a code as a log has it. Gives undefined for one that it doesn't know. */
  kindOf(code: string, circumstances: Circumstances): FaultKind | undefined;
}

/** A value's fields, of which `null` and `undefined` have none. */
export function shapeOf(value: unknown): Shape {
  return Object(value);
}

/** Makes a lookup from lists of codes, which are separated by spaces. `Name=1` gives one code under both spellings. */
export function codeTable(lists: Partial<Record<FaultKind, string>>): ReadonlyMap<string, FaultKind> {
  const rows = Object.entries(lists) as [FaultKind, string][];
  return new Map(rows.flatMap(([kind, codes]) => codes.split(/[\s=]+/).map((code) => [code, kind] as const)));
}

/** Whether a fault counts against the server. A cancel does: the guard would have known of one by its own caller. */
export function verdictOfKind(kind: FaultKind): Verdict {
  return kind === 'failed' || kind === 'throttled' || kind === 'cancelled' ? 'failure' : 'ignored';
}

/** What a fault tells the breaker. */
export function diagnosisOf({ kind, retryAfterMs }: Fault): Diagnosis {
  const verdict = verdictOfKind(kind);
  if (verdict !== 'failure') return { verdict };
  const isWait = Number.isFinite(retryAfterMs) && (retryAfterMs as number) >= 0;
  return { verdict, throttled: kind === 'throttled', retryAfterMs: isWait ? retryAfterMs : undefined };
}
