import { printable } from '../../config/printable.ts';
import { concernsOf } from '../concerns.ts';
import type { DependencyStatus, Status } from '../status.ts';
import { card } from './card.ts';
import { element, patch } from './dom.ts';
import { span } from './figures.ts';

const POLL_MS = 1000;
/** How long an answer may take, and so about how old the figures may get before the page says so. */
const TIMEOUT_MS = 5000;

const part = (selector: string): HTMLElement => document.querySelector(selector) as HTMLElement;
const say = (selector: string, text: string): void => patch(part(selector), [new Text(text)]);

let cards = new Map<string, HTMLElement>();
let heardAt: Date | undefined;

function showCards(dependencies: readonly DependencyStatus[]): void {
  const main = part('main');
  const earlier = cards;
  cards = new Map();
  dependencies.forEach((status, index) => {
    const article = earlier.get(status.name) ?? element('article');
    const { level, parts } = card(status);
    article.className = level;
    patch(article, parts);
    cards.set(status.name, article);
    if (main.children[index] !== article) main.insertBefore(article, main.children[index] ?? null);
  });
  while (main.children.length > dependencies.length) main.lastElementChild?.remove();
}

function showLive({ instance, dependencies }: Status): void {
  showCards(dependencies);
  heardAt = new Date();
  const troubled = dependencies.filter((each) => concernsOf(each).length > 0).length;
  const summary = troubled === 0 ? `${dependencies.length} well` : `${troubled} of ${dependencies.length} to look at`;
  document.title = `${summary} · Dependencies`;
  say('#summary', summary);
  say('#source', `Live from instance ${printable(instance)} at ${heardAt.toLocaleTimeString()}`);
  part('#lost').hidden = true;
  part('main').className = '';
}

function showLost(why: string): void {
  const figures = heardAt ? `The figures below are from ${heardAt.toLocaleTimeString()}, and are not live.` : '';
  document.title = 'Lost contact · Dependencies';
  say('#summary', '');
  say('#source', heardAt ? `Last heard ${span(Date.now() - heardAt.getTime())} ago` : 'Never heard');
  say('#lost', `Lost contact with the service: ${why}. ${figures} Still trying.`);
  part('#lost').hidden = false;
  part('main').className = 'stale';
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
    if (response !== undefined) showLive((await response.json()) as Status);
  } catch {
    if (!signal.aborted) return 'its answer was not a status';
  }
  if (signal.aborted) return `no answer came within ${span(TIMEOUT_MS)}`;
  return response === undefined ? 'it could not be reached' : undefined;
}

async function poll(): Promise<void> {
  // After a laptop's sleep or in a tab that was in the background, the figures are old. Say so until an answer comes.
  if (heardAt && !part('main').className && Date.now() - heardAt.getTime() > TIMEOUT_MS && !document.hidden) {
    showLost('this page was paused');
  }
  const problem = await refresh();
  if (problem !== undefined) showLost(problem);
  setTimeout(poll, POLL_MS);
}

void poll();
