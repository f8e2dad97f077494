import {
  isThrottlingCode,
  isThrottlingGrpcStatus,
  type LoggedError,
  outcomeOfCode,
  outcomeOfGrpcStatus,
} from '../../../clients/logged-code.ts';
import type { Outcome } from '../../../core/verdict.ts';
import { instanceIn } from '../decode/instance-column.ts';
import { firstText, objectOf, textOf } from '../decode/json-values.ts';
import { checked } from '../fields/checked-call.ts';
import { grpcStatusIn } from '../fields/grpc-status.ts';
import { hostOfUrl, plainHost, wholeOrHost } from '../fields/names.ts';
import { isHttpMethod } from '../fields/operation-name.ts';
import { envoyAnswered } from '../fields/own-answers.ts';
import {
  flagsSayCallerLeft,
  isHttpStatus,
  outcomeOfStatusText,
  saysCallerLeft,
  usualOutcome,
} from '../fields/statuses.ts';
import { type Fields, LeftOut, NO_UPSTREAM, type Reading, SpanLink } from '../log-format.ts';

/** A client span of any tracing format. */
export interface ClientSpan {
  readonly link: SpanLink;
  readonly name: unknown;
  readonly startMs: number;
  readonly durationMs: number;
  /** Whether its format's own mark of an error is set. */
  readonly failed: boolean;
  readonly attributes: Fields;
  /** The attributes of the exception that it recorded, and the message of its error mark. Neither is ever shown. */
  readonly exception?: Fields | undefined;
  readonly message?: unknown;
  /** The process that made it, if its format says so outside the attributes. */
  readonly instance?: string | undefined;
}

/** What to say of traces that hold no calls. */
export const NO_CLIENT_SPANS =
  "only client spans with a duration are calls; instrument the caller's clients, in Node with: node --require @opentelemetry/auto-instrumentations-node/register app.js";

const UNTIMED = new LeftOut('of the client spans, which have no timing');

// Each list has OpenTelemetry's present name first, then the older ones.
const STATUS = ['http.response.status_code', 'http.status_code'];
/** Where frameworks put a status of their own. Spring's observations and Micrometer use `status`. */
const OWN_STATUS = /^status(?:_?code)?$|http[./_]?(?:response[._]?)?(?:status|(?:status)?[._]?code)$/i;
const METHOD = ['http.request.method', 'http.method'];
const URL = ['url.full', 'http.url'];
const ROUTE = ['url.template', 'http.route'];
const PATH = ['url.path', 'http.target', 'http.path'];
const URL_PATH = /^(?:\w+:\/\/[^/]*)?(\/[^?#]{0,200})/;
const PEER = ['service.peer.name', 'peer.service'];
const DATABASE = ['db.system.name', 'db.system', 'db.type'];
const SYSTEM = [...DATABASE, 'rpc.system.name', 'rpc.system', 'messaging.system'];
const STATEMENT = ['db.query.text', 'db.statement', 'sql.query', 'cassandra.query'];
const OPERATION = ['db.operation.name', 'db.operation', ...STATEMENT, 'rpc.method'];
const GRPC_STATUS = [
  'rpc.response.status_code',
  'rpc.grpc.status_code',
  'grpc.status_code',
  'rpc.connect_rpc.error_code',
];
const ERROR_CODE = ['db.response.status_code', 'aws.error.code', 'error.type'];

/** A span's place in its trace. Only one service's spans can be parts of each other, so the ids include the service. */
export function linkOf(service: unknown, trace: unknown, id: unknown, parent: unknown): SpanLink {
  // Some tracers pass on only the lower half of a trace's id.
  const scope = `${textOf(service)} ${textOf(trace).slice(-16)} `;
  return new SpanLink(scope + textOf(id), textOf(parent) && scope + textOf(parent));
}

/** A list of `{ key, value }` as one object. */
export function attributesOf(list: unknown, read: (value: unknown) => unknown = (value) => value): Fields {
  const pairs = Array.isArray(list) ? list.map(objectOf) : [];
  return Object.fromEntries(pairs.map(({ key, value }) => [textOf(key), read(value)]));
}

/** The attributes of a span's last event that is an exception. `attributesIn` reads those of one event. */
export function exceptionOf(events: unknown, attributesIn: (event: Fields) => Fields): Fields | undefined {
  if (!Array.isArray(events)) return undefined;
  return events.map((event) => attributesIn(objectOf(event))).findLast((each) => 'exception.type' in each);
}

/** The call that a client span stands for. */
export function callOfSpan(span: ClientSpan): Reading {
  const { startMs, durationMs, attributes } = span;
  if (Number.isNaN(startMs + durationMs)) return UNTIMED;
  if (envoyAnswered(textOf(attributes.response_flags), '')) return NO_UPSTREAM;
  const method = methodOf(attributes);
  const status = statusOf(attributes, method);
  const grpcStatus = firstText(attributes, GRPC_STATUS) || (status === '200' ? grpcStatusIn(attributes, method) : '');
  const isHttp = grpcStatus === '' && (status || method || firstText(attributes, [...URL, 'http.path'])) !== '';
  const isOther = (grpcStatus || firstText(attributes, [...SYSTEM, ...STATEMENT])) !== '';
  const outcome = outcomeOf(span, status, grpcStatus);
  const address = addressOf(attributes);
  const isMarkOnly = outcome === 'success' || (outcome === 'failure' && outcomeOfError(span, status) === undefined);
  return checked({
    dependency: dependencyOf(attributes, address),
    timeMs: startMs,
    durationMs,
    outcome,
    throttled: outcome === 'failure' && wasThrottled(span, status, grpcStatus),
    status: grpcStatus || status,
    action: firstText(attributes, OPERATION) || method,
    operation: operationOf(span),
    instance: instanceIn(attributes) || span.instance,
    protocol: isHttp ? 'http' : isOther ? 'other' : undefined,
    fields: { name: span.name, ...attributes },
    span: {
      id: span.link.id,
      parent: span.link.parent,
      address,
      peer: firstText(attributes, PEER).toLowerCase(),
      database: firstText(attributes, DATABASE).replace(/^mongoose$/, 'mongodb'),
      urlPath: isOther ? '' : (URL_PATH.exec(firstText(attributes, [...URL, ...PATH]))?.[1] ?? ''),
      hasVerdict: status + grpcStatus !== '' || !isMarkOnly,
    },
  });
}

function methodOf(attributes: Fields): string {
  return firstText(attributes, METHOD) || (isHttpMethod(textOf(attributes.method)) ? textOf(attributes.method) : '');
}

/** The HTTP status, or the word that Micrometer puts in its place when no answer came. */
function statusOf(attributes: Fields, method: string): string {
  const usual = firstText(attributes, STATUS);
  if (usual !== '') return usual;
  // A database that is called over HTTP, such as Elasticsearch, has HTTP's statuses for its own.
  const isOverHttp = method !== '' || /^(?:elastic|open)search$/.test(firstText(attributes, DATABASE));
  const own = Object.keys(attributes)
    .filter((name) => OWN_STATUS.test(name) || (isOverHttp && name === 'db.response.status_code'))
    .map((name) => textOf(attributes[name]));
  return own.find((text) => isHttpStatus(text) || text === 'IO_ERROR' || text === 'CLIENT_ERROR') ?? '';
}

/**
 * A span's outcome. Tracers mark a caller's mistake as an error too, so a status or an error's code overrides the error
 * mark. An error mark on a 200 means that the body broke off, which is a failure.
 */
function outcomeOf(span: ClientSpan, status: string, grpcStatus: string): Outcome {
  const { failed, attributes } = span;
  const ofGrpc = grpcStatus === '' ? 'success' : (outcomeOfGrpcStatus(grpcStatus, messageOf(span)) ?? 'failure');
  if (ofGrpc !== 'success') return ofGrpc;
  const verdict =
    outcomeOfStatusText(status) ?? (attributes.outcome === 'CLIENT_ERROR' && status === '' ? 'ignored' : undefined);
  if (verdict === 'failure' || verdict === 'cancelled') return verdict;
  const errorType = textOf(attributes['error.type']) || textOf(attributes.exception).replace(/^(?:none|false)$/i, '');
  const errors = [errorType, textOf(span.exception?.['exception.type']), messageOf(span)];
  if (errors.some(saysCallerLeft) || flagsSayCallerLeft(textOf(attributes.response_flags)))
    return verdict ?? 'cancelled';
  const mark = textOf(attributes['otel.status_code']);
  const saysFailure = ['status', 'outcome'].some(
    (name) => name in attributes && usualOutcome(textOf(attributes[name]).toLowerCase()) === 'failure',
  );
  if (failed || errorType !== '' || mark === 'ERROR' || status === '0' || status === 'IO_ERROR' || saysFailure) {
    return outcomeOfError(span, status) ?? (verdict === 'ignored' ? verdict : 'failure');
  }
  // A request that its caller aborted has no error, and no status under the present conventions or CLIENT_ERROR in
  // Spring's. A database's or an SDK's span may have a method and never a status.
  const isPlainHttp = 'http.request.method' in attributes && firstText(attributes, SYSTEM) === '';
  const wasAborted = status === 'CLIENT_ERROR' || (isPlainHttp && status + grpcStatus + mark === '');
  return verdict ?? (wasAborted ? 'cancelled' : 'success');
}

/** The outcome that the client's error would have had in a live call, if the span has kept enough of it. */
function outcomeOfError(span: ClientSpan, status: string): Outcome | undefined {
  const { codes, logged } = errorOf(span, status);
  return codes.map((code) => outcomeOfCode(code, logged)).find(Boolean);
}

function wasThrottled(span: ClientSpan, status: string, grpcStatus: string): boolean {
  const { codes, logged } = errorOf(span, status);
  return isThrottlingGrpcStatus(grpcStatus, logged.message) || codes.some((code) => isThrottlingCode(code, logged));
}

/** The codes that a span's error may go by, the likeliest first, and what else is known of it. */
function errorOf(span: ClientSpan, status: string): { codes: string[]; logged: LoggedError } {
  const { attributes, exception } = span;
  const logged = {
    system: firstText(attributes, SYSTEM),
    message: messageOf(span),
    status: Number(status) || undefined,
  };
  const codes = [...ERROR_CODE.map((name) => attributes[name]), exception?.['exception.type']].map(textOf);
  // With no code at all, Redis's reply is still in the message.
  return { codes: [...codes.filter(Boolean), ''], logged };
}

function messageOf({ attributes, exception, message }: ClientSpan): string {
  return textOf(exception?.['exception.message'] ?? message ?? attributes['otel.status_description']);
}

/** An HTTP client's span is often named for its method alone, so its route or URL comes first. */
function operationOf({ name, attributes }: ClientSpan): string {
  const [service, method] = [textOf(attributes['rpc.service']), textOf(attributes['rpc.method'])];
  if (method !== '') return service === '' || method.includes('/') ? method : `${service}/${method}`;
  // Spring's `uri` is the route, or `none`.
  const springRoute = textOf(attributes.uri).startsWith('/') ? textOf(attributes.uri) : '';
  const path = firstText(attributes, ROUTE) || springRoute || firstText(attributes, [...URL, ...PATH]);
  const isOnlyMethod =
    textOf(name)
      .toUpperCase()
      .replace(/^HTTP /, '') === methodOf(attributes);
  return path || (isOnlyMethod ? '' : textOf(name));
}

/** `service.name` is the caller's own, so it never names the dependency. */
function dependencyOf(attributes: Fields, address: string): string {
  return (
    firstText(attributes, PEER) || address || firstText(attributes, ['rpc.service', ...SYSTEM, 'gen_ai.provider.name'])
  );
}

function addressOf(attributes: Fields): string {
  const host = wholeOrHost(firstText(attributes, ['server.address', 'net.peer.name', 'peer.hostname']));
  const port = firstText(attributes, ['server.port', 'net.peer.port', 'peer.port']);
  if (host !== '') return plainHost(port === '' || host.endsWith(`:${port}`) ? host : `${host}:${port}`);
  return (
    plainHost(textOf(attributes['http.host'])) ||
    hostOfUrl(firstText(attributes, URL)) ||
    plainHost(textOf(attributes['client.name']).replace(/^none$/, ''))
  );
}
