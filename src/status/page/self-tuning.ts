import { outageTest } from '../../core/failure-runs.ts';
import { Latency } from '../../core/latency.ts';
import { answerTimeoutMs } from '../../core/settings.ts';
import { allKeys, amount, count, latency, percent, sentences, span } from '../figures.ts';
import type { DependencyStatus } from '../status.ts';
import { type Child, element } from './dom.ts';

const NOTICEABLE_RATE = 0.01;
const LISTED_OUTAGES = 3;

function usualWords({ meanMs, peakMs }: Pick<Latency, 'meanMs' | 'peakMs'>): string {
  // The peak decays with each call, so it can fall below a mean that has only just come down.
  const [mean, peak] = [latency(meanMs), latency(Math.max(meanMs, peakMs))];
  return `Answers usually take ${mean}${peak === mean ? '' : `, and the slowest ${peak}`}.`;
}

function learnedBy(status: DependencyStatus): string {
  const { learned, calls } = status;
  const { latency: usual, backgroundFailureRate: rate = 0, outagesMs = [], easing } = learned ?? {};
  const outages = outagesMs.slice(-LISTED_OUTAGES).map(span);
  const nothing = calls === 0 ? '' : 'Nothing about its latency yet: that takes an answer.';
  const unknown = allKeys(status) > 0 ? 'Each key learns by itself.' : nothing;
  return sentences(
    usual ? usualWords(usual) : unknown,
    rate >= NOTICEABLE_RATE && `About ${percent(rate)} of calls fail even while it is up.`,
    outages.length > 0 && `Its last ${outages.length > 1 ? 'outages' : 'outage'} lasted ${outages.join(', ')}.`,
    easing && `It has fallen over ${count(easing.relapses, 'time')} when the load came back.`,
  );
}

function breakerRule({ learned, state, forced, settings }: DependencyStatus): string | undefined {
  if (learned === undefined || forced) return undefined;
  if (state !== 'closed') return 'Probes get further apart as the outage goes on, and three answers close the breaker.';
  if (learned.latency === undefined) return undefined;
  const { threshold } = outageTest(learned.backgroundFailureRate ?? 0);
  const timeoutMs = answerTimeoutMs(settings.timeout);
  const overdueMs = Object.assign(new Latency(), learned.latency).overdueMs(timeoutMs);
  // Where answers take nearly as long as the timeout, a call times out before it is overdue.
  const hung = overdueMs < timeoutMs ? `, or if 10 calls go unanswered for ${latency(overdueMs)}` : '';
  return `The breaker opens after ${threshold} failures in a row${hung}.`;
}

function doneBy(status: DependencyStatus): string {
  const { learned, rateLimit, forced, bulkhead } = status;
  const easing = learned?.easing;
  return sentences(
    breakerRule(status),
    easing && `After closing, it admits ${percent(easing.share)} of calls for ${span(easing.holdMs)}, and then more.`,
    rateLimit !== undefined && !forced && `It keeps to ${amount(rateLimit)} calls a second, and keeps trying for more.`,
    bulkhead.limit < bulkhead.max &&
      `It runs ${count(bulkhead.limit, 'call')} at once in place of ${amount(bulkhead.max)}, and raises that as answers allow.`,
  );
}

/** What the self-tuning breaker and bulkhead have learned, and what they do about it. */
export function selfTuning(status: DependencyStatus): Child {
  const [learned, doing] = [status.mode === 'auto' ? learnedBy(status) : '', doneBy(status)];
  if (!learned && !doing) return undefined;
  const heading = element('h3', status.shadow ? 'Self-tuning, if it were not in shadow' : 'Self-tuning');
  return element('section.tuning', heading, element('p', sentences(learned, doing)));
}
