import { printable } from '../../config/printable.ts';
import { span } from '../figures.ts';
import type { Status } from '../status.ts';
import { card } from './card.ts';
import { shortcuts, summaryOf, summaryParts } from './overview.ts';
import { patch } from './patch.ts';
import { processNotice } from './process-notice.ts';
import { type Heard, Processes } from './processes.ts';
import { timeOf, zoneAt } from './times.ts';

const POLL_MS = 1000;
/** How long an answer may take, and so about how old the figures may get before the page says so. */
const TIMEOUT_MS = 5000;

const part = (selector: string): HTMLElement => document.querySelector(selector) as HTMLElement;
const say = (selector: string, text: string): void => patch(part(selector), [new Text(text)]);

const processes = new Processes();
let heardAtMs: number | undefined;

function fill(selector: string, children: readonly Node[]): void {
  patch(part(selector), children);
  part(selector).hidden = children.length === 0;
}

function showFigures(): void {
  const { status } = processes.shown as Heard;
  fill('#process', processNotice(processes, status));
  fill('nav', shortcuts(status));
  patch(part('main'), status.dependencies.map(card));
}

function showLive(): void {
  const { status } = processes.shown as Heard;
  const [started, now] = [Date.parse(status.started), Date.parse(status.time)];
  document.title = `${summaryOf(status)} · Dependencies`;
  patch(part('#summary'), summaryParts(status));
  const instance = `instance ${printable(status.instance)}, up ${span(now - started)}`;
  say('#source', `Live at ${timeOf(now)} ${zoneAt(now)} from ${instance}`);
  part('#lost').hidden = true;
  document.body.className = '';
}

function hear(status: Status): void {
  if (!status.started || !Array.isArray(status.dependencies)) throw new TypeError('The answer is not a status');
  heardAtMs = Date.now();
  processes.hear(status, heardAtMs);
  showFigures();
  showLive();
}

function showLost(why: string): void {
  const time = processes.shown?.status.time;
  const figures = time ? `The figures below are from ${timeOf(Date.parse(time), Date.now())}, and are not live.` : '';
  document.title = 'Lost contact · Dependencies';
  say('#summary', '');
  say('#source', heardAtMs ? `Last heard ${span(Date.now() - heardAtMs)} ago` : 'Never heard');
  say('#lost', `Lost contact with the service: ${why}. ${figures} Still trying.`);
  part('#lost').hidden = false;
  document.body.className = 'stale';
}

/** Shows a fresh status, or gives the reason that it could not. */
async function refresh(): Promise<string | undefined> {
  // Keep the query, which may hold a token. `fetch` rejects a URL with a user name and password, so leave those out:
  // the browser sends them itself.
  const url = `${location.origin}${location.pathname}${location.search}${location.search ? '&' : '?'}format=json`;
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(url, { signal, redirect: 'manual' }).catch(() => undefined);
  if (response?.type === 'opaqueredirect') return 'it answered with a redirect, so reload this page to sign in again';
  if (response?.ok === false) return `it answered with HTTP ${response.status}`;
  try {
    if (response !== undefined) hear((await response.json()) as Status);
  } catch {
    if (!signal.aborted) return 'its answer was not a status';
  }
  if (signal.aborted) return `no answer came within ${span(TIMEOUT_MS)}`;
  return response === undefined ? 'it could not be reached' : undefined;
}

async function poll(): Promise<void> {
  // After a laptop's sleep or in a tab that was in the background, the figures are old. Say so until an answer comes.
  if (heardAtMs && part('#lost').hidden && Date.now() - heardAtMs > TIMEOUT_MS && !document.hidden) {
    showLost('this page was paused');
  }
  const problem = await refresh();
  if (problem !== undefined) showLost(problem);
  setTimeout(poll, POLL_MS);
}

part('#process').addEventListener('click', ({ target }) => {
  const button = (target as Element).closest('button');
  if (button === null) return;
  processes.follow(button.value);
  showFigures();
  if (part('#lost').hidden) showLive();
});
void poll();
