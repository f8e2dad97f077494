import { setTimeout as sleep } from 'node:timers/promises';
import { showTime } from '../../base/format.ts';
import { LogError } from '../../logs/log-format.ts';
import type { Access } from './access.ts';

/** The wait for each answer, unless the user gives another. */
export const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_ANSWER_BYTES = 200_000_000;
/** Proxies refuse longer addresses, so a longer query is sent as a form. */
const MAX_URL_LENGTH = 4000;
const RETRY_WAITS_MS = [500, 2000];
const MAX_RETRY_AFTER_MS = 10_000;
const MAX_QUOTED_LENGTH = 200;
/** How Prometheus, Mimir, Thanos and VictoriaMetrics say that a query asks for too much at once. */
const TOO_MUCH = /too many samples|exceed|limit|timed out|timeout|too large/i;
/** Remarks on a query's meaning. Any other warning says that some store's data is missing. */
const REMARK = /^PromQL (?:info|warning):/;

/** A failure that a query for a shorter time may not have. */
export class TooMuch extends LogError {
  /** Set if the wait for the answer ran out. */
  isUnanswered = false;
}

/** A failure that may pass by itself. */
class Passing extends LogError {
  retryAfterMs = 0;
}

interface Answer {
  readonly status?: string;
  readonly data?: unknown;
  readonly error?: unknown;
  readonly warnings?: unknown;
  readonly isPartial?: boolean;
}

/** Reads from Prometheus' HTTP API. Every failure is a `LogError` that holds no credentials. */
export class Api {
  /** What the server said of its first answer that lacked data, if there was one. */
  partial: string | undefined;
  private hasAnswered = false;
  private readonly closing = new AbortController();
  private readonly access: Access;
  private readonly timeoutMs: number;

  constructor(access: Access, timeoutMs: number = DEFAULT_TIMEOUT_MS) {
    this.access = access;
    this.timeoutMs = timeoutMs;
  }

  /** The server's address, for messages. */
  get shown(): string {
    return this.access.shown;
  }

  /** The `data` of an endpoint's answer. A passing failure is tried twice more, and the first partial answer once. */
  async get(endpoint: string, parameters: Readonly<Record<string, string>>): Promise<unknown> {
    for (let attempt = 0; ; attempt++) {
      const waitMs = RETRY_WAITS_MS[attempt];
      try {
        const answer = await this.ask(endpoint, parameters);
        const lack = lackIn(answer);
        if (lack !== undefined && attempt === 0 && this.partial === undefined) continue;
        if (lack !== undefined) this.partial ??= this.quoted(lack);
        this.hasAnswered = true;
        return answer.data;
      } catch (error) {
        if (!(error instanceof Passing) || waitMs === undefined) throw error;
        await sleep(Math.max(waitMs, error.retryAfterMs), undefined, { signal: this.closing.signal });
      }
    }
  }

  /** Ends the requests that are still running, so that a failure doesn't wait for them. */
  close(): void {
    this.closing.abort();
  }

  /** The error for an answer that is not in the API's form. */
  strange(): LogError {
    const fix =
      "give the address that /api/v1/query is under, which for Mimir ends in /prometheus, and no sign-in page's";
    return new LogError(`${this.shown} doesn't answer as Prometheus does; ${fix}`);
  }

  private async ask(endpoint: string, parameters: Readonly<Record<string, string>>): Promise<Answer> {
    const { url: base, headers } = this.access;
    // Thanos would otherwise leave out a store that is down, and may answer from downsampled data.
    const thanos = { partial_response: 'false', max_source_resolution: '0s' };
    const query = new URLSearchParams([...base.searchParams, ...Object.entries({ ...parameters, ...thanos })]);
    const isLong = `${query}`.length > MAX_URL_LENGTH && !endpoint.startsWith('label/');
    const url = new URL(`api/v1/${endpoint}${isLong ? '' : `?${query}`}`, base);
    const deadline = AbortSignal.timeout(this.timeoutMs);
    const signal = AbortSignal.any([deadline, this.closing.signal]);
    const { response, text } = await fetch(url, {
      ...(isLong && { method: 'POST', body: query }),
      headers,
      signal,
      // Another address must not get the credentials.
      redirect: 'manual',
    })
      .then(async (response) => ({ response, text: await this.textOf(response) }))
      .catch((error: unknown) => {
        throw error instanceof LogError ? error : deadline.aborted ? this.tooSlow() : this.unreachable(error);
      });
    const answer = parsed(text);
    if (response.ok && answer?.status === 'success') return answer;
    throw this.refusal(response, String(answer?.error ?? (text.includes('<') ? '' : text)));
  }

  private async textOf({ body }: Response): Promise<string> {
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    for await (const chunk of body ?? []) {
      bytes += chunk.length;
      if (bytes > MAX_ANSWER_BYTES)
        throw new TooMuch(`${this.shown}: an answer is over ${MAX_ANSWER_BYTES / 1e6} MB; narrow it with --match`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks).toString();
  }

  private tooSlow(): LogError {
    const late = `${this.shown} gave no answer within ${showTime(this.timeoutMs)}`;
    const fix = this.hasAnswered ? 'read less with --match or --since' : 'check that it is well';
    const error = new TooMuch(`${late}; ${fix}, or wait longer with --prometheus-timeout`);
    error.isUnanswered = true;
    return error;
  }

  private unreachable(error: unknown): LogError {
    const { code = '', message = '' } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
    const what = `${this.shown} can't be reached (${code || this.quoted(message)})`;
    if (/ALTNAME/.test(code)) return new LogError(`${what}; give the name that its certificate has`);
    if (/EXPIRED/.test(code)) return new LogError(`${what}; its certificate must be renewed`);
    if (/CERT|SELF_SIGNED|SIGNATURE/.test(code))
      return new LogError(`${what}; if its certificate is from your own authority, name that in NODE_EXTRA_CA_CERTS`);
    if (/ECONNRESET|EPIPE|UND_ERR_SOCKET|UND_ERR_RES/.test(code))
      return new Passing(`${this.shown} closed the connection before it had answered; check that it is well`);
    return new LogError(`${what}; check the address, http or https, and that the server is running`);
  }

  private refusal({ status, headers }: Response, reason: string): LogError {
    const said = `${this.shown} answered ${status}${reason.trim() === '' ? '' : ` (${this.quoted(reason)})`}`;
    if (status === 401 || status === 403) {
      const credentials = 'PROMETHEUS_TOKEN, or PROMETHEUS_USERNAME and PROMETHEUS_PASSWORD';
      const verb = 'authorization' in this.access.headers ? 'check' : 'set';
      return new LogError(`${said}; ${verb} ${credentials}, and PROMETHEUS_TENANT if it has tenants`);
    }
    if (status >= 300 && status < 400) {
      const location = headers.get('location') ?? '';
      const to = URL.canParse(location, this.shown) ? new URL(location, this.shown) : undefined;
      const where = to ? ` to ${to.origin}${to.pathname.replace(/\/api\/v1\/.*/, '')}` : '';
      return new LogError(
        `${this.shown} redirects${where}; give that address or, if it is a sign-in page, credentials`,
      );
    }
    if (status === 400 && /HTTPS/.test(reason)) return new LogError(`${said}; give its address with https://`);
    if (status === 404 || status === 405 || status < 300) return this.strange();
    if (status === 504 || status === 413 || (status !== 429 && TOO_MUCH.test(reason)))
      return new TooMuch(`${said}; read less with --match or --since`);
    if (status < 500 && status !== 429) return new LogError(`${said}; check --match and the names of the metrics`);
    const error = new Passing(`${said}; try again when it is well`);
    error.retryAfterMs = Math.min(MAX_RETRY_AFTER_MS, Number(headers.get('retry-after')) * 1000 || 0);
    return error;
  }

  /** The server's own words, in one short line. A proxy may repeat the credentials that it refused. */
  private quoted(text: string): string {
    const safe = this.access.secrets.reduce((rest, secret) => rest.replaceAll(secret, '***'), text);
    return safe.trim().replace(/\s+/g, ' ').slice(0, MAX_QUOTED_LENGTH);
  }
}

function parsed(text: string): Answer | undefined {
  try {
    return JSON.parse(text) ?? undefined;
  } catch {
    return undefined;
  }
}

function lackIn({ warnings, isPartial }: Answer): string | undefined {
  const lack = Array.isArray(warnings) ? warnings.map(String).find((each) => !REMARK.test(each)) : undefined;
  return lack ?? (isPartial ? 'the answer is marked as partial' : undefined);
}
