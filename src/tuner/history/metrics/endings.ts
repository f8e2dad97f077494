import { isThrottlingGrpcStatus, outcomeOfGrpcStatus } from '../../../clients/logged-code.ts';
import type { Outcome } from '../../../core/verdict.ts';
import { CODE, REFUSED_BY_POLICY } from '../../base/trace.ts';
import { outcomeOfStatusText, saysCallerLeft } from '../../logs/fields/statuses.ts';
import { outcomeOfEnvoy } from '../../logs/formats/envoy.ts';
import type { Labels } from '../server/selector.ts';

/** How some calls ended. */
export interface Ending {
  /** A value of `CODE`, or `REFUSED_BY_POLICY`. */
  readonly code: number;
  readonly isThrottled?: boolean;
  /** Set if they ran out of time, and so are the slowest of their scrape. */
  readonly isTimeout?: boolean;
}

const TIMEOUT = /^(?:408|504)$|time(?:d.?)?out|deadline/i;

/** The ending of calls with this outcome, where `status` may say that they were throttled or timed out. */
export function endingOf(outcome: Outcome, status = ''): Ending {
  if (outcome !== 'failure') return { code: CODE[outcome] };
  return { code: CODE.failure, isThrottled: status === '429', isTimeout: TIMEOUT.test(status) };
}

/** Without a status no answer came. An error beside a success is a body that broke off. */
function http(status: string, error = ''): Ending | undefined {
  // An upgraded connection lasts as long as its client likes.
  if (status.startsWith('1')) return undefined;
  const outcome = outcomeOfStatusText(status);
  if (outcome !== undefined && (outcome !== 'success' || error === '')) return endingOf(outcome, status);
  return endingOf(saysCallerLeft(error) ? 'cancelled' : 'failure', error);
}

function grpc(status: string): Ending {
  const ending = endingOf(outcomeOfGrpcStatus(status) ?? 'failure', status === '4' ? 'deadline' : status);
  return isThrottlingGrpcStatus(status) ? { ...ending, isThrottled: true } : ending;
}

/** A gRPC call is a 200 however it ends. */
function withGrpc(ending: Ending | undefined, status: string | undefined): Ending | undefined {
  return ending?.code === CODE.success && status ? grpc(status) : ending;
}

function switchgear({ outcome, reason }: Labels): Ending | undefined {
  if (reason !== undefined)
    return { code: /^(?:circuit-open|bulkhead-full)$/.test(reason) ? CODE.refused : REFUSED_BY_POLICY };
  // The counter of refusals has these too, with their reasons.
  return outcome === 'refused' || !Object.hasOwn(CODE, outcome ?? '') ? undefined : endingOf(outcome as Outcome);
}

function resilience4j({ kind }: Labels): Ending {
  if (kind === 'successful') return endingOf('success');
  return endingOf(kind === 'failed' ? 'failure' : kind === 'ignored' ? 'ignored' : 'refused');
}

/** Spring's status is CLIENT_ERROR or IO_ERROR when no answer came, while its outcome is CLIENT_ERROR for a 4xx. */
function micrometer({ status = '', exception = '' }: Labels): Ending | undefined {
  return http(status, outcomeOfStatusText(status) === undefined ? exception : '');
}

function istio({ response_code = '', response_flags = '', grpc_response_status }: Labels): Ending | undefined {
  const outcome = outcomeOfEnvoy(response_code, response_flags.replace(/^-$/, ''));
  if (outcome === undefined) return undefined;
  return withGrpc(endingOf(outcome, /\bUT\b/.test(response_flags) ? 'timeout' : response_code), grpc_response_status);
}

/** In Istio, series by class repeat those by code under the same metric. */
function envoy({ envoy_response_code, envoy_response_code_class: kind, response_code }: Labels): Ending | undefined {
  const status = envoy_response_code ?? response_code ?? (kind && `${kind[0]}00`);
  return status ? http(status) : undefined;
}

function linkerd({ status_code, grpc_status, classification, error = '' }: Labels): Ending | undefined {
  const ending = status_code
    ? http(status_code)
    : endingOf(classification === 'success' ? 'success' : 'failure', error);
  if (grpc_status) return withGrpc(ending, grpc_status);
  return ending?.code === CODE.success && classification === 'failure' ? endingOf('failure', error) : ending;
}

/** The readers of each kind of status. Each gives undefined for series that count no calls to a dependency. */
export const endings = { http, grpc, switchgear, resilience4j, micrometer, istio, envoy, linkerd };
