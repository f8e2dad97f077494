import { inspect } from 'node:util';
import { printableJson } from '../config/printable.ts';
import { statusDocument } from './document.ts';
import { healthOfAll, judgeAll } from './judgement/judge.ts';
import { checkArguments, type StatusOptions } from './options.ts';
import { thisProcess } from './process.ts';
import type { Status } from './status.ts';
import { type Watchable, Watched } from './watched.ts';

/** A response, for any kind of server to send. */
export interface Answer {
  readonly status: number;
  readonly headers: Record<string, string>;
  /** Null for a HEAD request. */
  readonly body: string | null;
}

/** The page and its JSON share one address, so the view needs no knowledge of where it is mounted. */
export class StatusView {
  private readonly watched: readonly Watched[];
  private readonly instance: string | undefined;
  private readonly document = statusDocument();
  private warned = false;

  constructor(maker: string, dependencies: readonly Watchable[], options: StatusOptions) {
    checkArguments(maker, dependencies, options);
    this.watched = dependencies.map((dependency) => new Watched(dependency, options.showKeys === true));
    this.instance = options.instance;
  }

  /** Answers one request. It never rejects, because in a plain Node server a rejection would end the process. */
  async answer(method: string, url: string, accept: string): Promise<Answer> {
    const reply = (status: number, type: string, body: string, more?: Answer['headers']): Answer => ({
      status,
      headers: {
        'content-type': `${type}; charset=utf-8`,
        'content-length': String(Buffer.byteLength(body)),
        'cache-control': 'no-store',
        'content-security-policy': this.document.policy,
        'x-content-type-options': 'nosniff',
        vary: 'accept',
        ...more,
      },
      body: method === 'HEAD' ? null : body,
    });
    if (method !== 'GET' && method !== 'HEAD') {
      return reply(405, 'text/plain', 'The status view is read-only; use GET or HEAD.\n', { allow: 'GET, HEAD' });
    }
    if (accept.includes('text/html') && !/[?&]format=json(?:&|$)/.test(url)) {
      return reply(200, 'text/html', this.document.html);
    }
    try {
      return reply(200, 'application/json', toJson(await this.status()));
    } catch (error) {
      this.warn(error);
      return reply(500, 'text/plain', "The status could not be read; the service's log has a warning that says why.\n");
    }
  }

  private async status(): Promise<Status> {
    const dependencies = judgeAll(await Promise.all(this.watched.map((each) => each.read())));
    const { tag, started } = thisProcess();
    const time = new Date().toISOString();
    return { instance: this.instance ?? tag, started, time, health: healthOfAll(dependencies), dependencies };
  }

  private warn(error: unknown): void {
    if (this.warned) return;
    this.warned = true;
    const warning = 'The status view failed; calls go on, and this is reported only once';
    process.emitWarning(warning, { type: 'SwitchgearWarning', detail: inspect(error) });
  }
}

/** Indented for a person with curl, but with each list of counts on one line. No string has a raw line break to match. */
function toJson(status: Status): string {
  return `${printableJson(status).replace(/\n +(?=\d)|(?<=\d)\n +(?=\])/g, '')}\n`;
}
