import type { Finding } from '../lint/lint.ts';

/** A finding, with every instance that it holds for. */
export interface Grouped extends Omit<Finding, 'instance'> {
  readonly instances: readonly string[];
}

/** Merges findings that differ only in their instance, as when several breakers inherit one bad value. */
export function grouped(findings: readonly Finding[]): Grouped[] {
  const groups = new Map<string, Grouped>();
  for (const { instance, ...rest } of findings) {
    const key = JSON.stringify(rest);
    groups.set(key, {
      ...rest,
      instances: [...(groups.get(key)?.instances ?? []), ...(instance === null ? [] : [instance])],
    });
  }
  return [...groups.values()];
}
