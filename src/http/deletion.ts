import type { Guard } from '../runtime/guard/guard.ts';

/** Tells the dependency's stale caches if this response shows that a DELETE has taken effect. */
export function noteDeletion(guard: Guard, { method, path }: { method: string; path: string }, status: number): void {
  if (method.toUpperCase() === 'DELETE' && (status < 400 || status === 404 || status === 410)) guard.deleted(path);
}
