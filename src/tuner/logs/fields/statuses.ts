import { outcomeOfCode, outcomeOfGrpcStatus } from '../../../clients/logged-code.ts';
import { quote } from '../../../config/fields.ts';
import { type Outcome, type Verdict, verdictOfStatus } from '../../../core/verdict.ts';
import { type LogOptions, Unreadable } from '../log-format.ts';

const HTTP_STATUS = /^(?:http\s*)?([1-5]\d\d)(?:[.,]0+)?(?:\s+[a-z].*)?$/;
const SUCCESS = /^(?:ok|success|successful|succeeded|pass|passed|redirection|unset|status_code_(?:ok|unset))$/;
/** Includes status 0, which HTTP clients log when no response came, and system error codes. */
const FAILURE =
  /^(?:0+(?:[.,]0+)?|ko|fail|failed|failure|err|error|(?:server|io|status_code)_error|timeout|timed[ _-]?out|e(?:conn|host|net|socket|ai_)\w+|etimedout|epipe|enotfound|non http response code.*)$/;

/** What proxies log when the caller leaves before the answer: nginx's 499, which others have copied, and ALB's 460. */
const CALLER_LEFT_STATUSES: ReadonlySet<string> = new Set(['499', '460']);
/** What clients in Node, Go, Java and Python report when their caller gives up. A timeout is no such error. */
const CALLER_LEFT =
  /^(?:cancell?ed$|(?:AbortError|ABORT_ERR|UND_ERR_ABORTED|ERR_CANCELED|CanceledError)\b|client[ _]closed[ _]request)|\bcontext canceled$|\b(?:CancellationException|CancelledError)\b/i;

/** The outcome of an HTTP status written as text, such as `503` or `200 OK`. */
export function outcomeOfStatusText(text: string): Outcome | undefined {
  const status = HTTP_STATUS.exec(text.toLowerCase())?.[1];
  if (status === undefined) return undefined;
  return CALLER_LEFT_STATUSES.has(status) ? 'cancelled' : verdictOfStatus(Number(status));
}

/** Whether a status, or an error's name or message, says that the caller gave up. */
export function saysCallerLeft(text: string): boolean {
  return CALLER_LEFT.test(text);
}

/** Whether Envoy's response flags say that the caller left, and blame nothing else. */
export function flagsSayCallerLeft(flags: string): boolean {
  return /^(?:(?:DC|DR|DPE|DownstreamConnectionTermination|DownstreamRemoteReset),?)+$/.test(flags);
}

/** Whether HAProxy's termination state says that the caller left, or was cut off, before the answer's body began. */
export function stateSaysCallerLeft(state: string): boolean {
  return /^[CcKU][RQCHT-]/.test(state);
}

/** Whether a status is one of HTTP's, as programs write them. */
export function isHttpStatus(text: string): boolean {
  return text.length === 3 ? text >= '100' && text <= '599' : HTTP_STATUS.test(text.toLowerCase());
}

/** The outcome of a status that a client or a proxy logged, where anything but an HTTP status means that no answer came. */
export function outcomeOfAnswer(status: string): Outcome {
  return outcomeOfStatusText(status) ?? 'failure';
}

/** What a lower-case status means in any table, with no flag; `undefined` if that depends on its column or is unknown. */
export function usualOutcome(word: string): Outcome | undefined {
  return (
    outcomeOfStatusText(word) ??
    (SUCCESS.test(word) ? 'success' : /^\D/.test(word) && FAILURE.test(word) ? 'failure' : undefined)
  );
}

/** The verdicts that the user gave statuses, by their lower-case text. */
export function statedVerdicts({ success = [], failure = [] }: LogOptions): ReadonlyMap<string, Verdict> {
  const entries = (statuses: readonly string[], verdict: Verdict): [string, Verdict][] =>
    statuses.map((status) => [status.trim().toLowerCase(), verdict]);
  return new Map([...entries(failure, 'failure'), ...entries(success, 'success')]);
}

/**
 * Makes the reader of one column's statuses. The user's own values come first. Yes, no, 1 and 0 are read as true
 * and false only under a heading such as `success` or `failed`, and numbers are gRPC's only under one that says so.
 */
export function statusReader(column: string, options: LogOptions): (text: string) => Outcome | Unreadable {
  const known = new Map<string, Outcome | Unreadable>();
  const trueMeans = /error|fail/i.test(column) ? 'failure' : 'success';
  const isFlag = /^(?:is[ _-]?)?(?:ok|success|error|failed)$/i.test(column);
  const isGrpc = /grpc/i.test(column);
  const stated = statedVerdicts(options);

  const read = (text: string): Outcome | Unreadable => {
    const word = text.toLowerCase();
    const given = stated.get(word) ?? (isGrpc ? outcomeOfGrpcStatus(text) : undefined);
    if (given !== undefined) return given;
    if (word === 'true' || (isFlag && /^(?:1|yes)$/.test(word))) return trueMeans;
    if (word === 'false' || (isFlag && /^(?:0|no)$/.test(word))) return trueMeans === 'success' ? 'failure' : 'success';
    // Micrometer's `outcome` calls a 4xx CLIENT_ERROR. Its `status` has the same word for a call with no answer.
    if (word === 'client_error' && /outcome/i.test(column)) return 'ignored';
    const verdict = usualOutcome(word) ?? (FAILURE.test(word) ? 'failure' : undefined);
    const outcome = verdict ?? (saysCallerLeft(text) ? 'cancelled' : outcomeOfCode(text));
    if (outcome) return outcome;
    const value = quote(text);
    return new Unreadable(`the status ${value} is unknown; add --failure ${value} or --success ${value}`, 'recurring');
  };

  return (text) => {
    let verdict = known.get(text);
    if (verdict === undefined) {
      verdict = read(text);
      if (known.size < 10_000) known.set(text, verdict);
    }
    return verdict;
  };
}
