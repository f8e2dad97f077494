import type { Figures } from './status.ts';

/** A count or a rate, with thousands separators. */
export function amount(value: number): string {
  const scale = value < 1 ? 100 : value < 10 ? 10 : 1;
  return (Math.round(value * scale) / scale).toLocaleString('en');
}

/** A count with its noun, as in `1 call` and `2 calls`. */
export function count(value: number, thing: string): string {
  return `${amount(value)} ${thing}${value === 1 ? '' : 's'}`;
}

/** A share as a whole percentage. Only none is 0%, and only all is 100%. */
export function percent(share: number): string {
  if (share > 0 && share < 0.005) return '<1%';
  return share >= 0.995 && share < 1 ? '>99%' : `${Math.round(share * 100)}%`;
}

/** A length of time, in the unit that suits it. */
export function span(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${ms > 0 ? Math.max(seconds, 1) : 0}\u00a0s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)}\u00a0min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)}\u00a0h` : `${Math.round(seconds / 86_400)}\u00a0days`;
}

/** The length of a call, to the millisecond where it is short. */
export function latency(ms: number): string {
  if (ms < 1) return 'under 1\u00a0ms';
  if (ms < 1000) return `${Math.round(ms)}\u00a0ms`;
  return ms < 10_000 ? `${amount(ms / 1000)}\u00a0s` : span(ms);
}

/** The total of some counts. */
export function sum(counts: readonly number[]): number {
  return counts.reduce((total, each) => total + each, 0);
}

/** How many keys a dependency remembers. */
export function allKeys({ keys }: Figures): number {
  return keys.closed + keys.open + keys.halfOpen;
}

/** Joins the sentences that apply. */
export function sentences(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(' ');
}
