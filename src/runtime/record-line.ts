import { RECORD_VERSION } from '../config/record-format.ts';
import type { CallEvent } from './events.ts';

// A line is put together from remembered pieces: `JSON.stringify` and `toISOString` would each cost more than the call.

const MAX_NAMES = 1000;
const THREE_DIGITS = Array.from({ length: 1000 }, (_, number) => String(number).padStart(3, '0'));
const names = new Map<string, string>();
let latest = { second: Number.NaN, start: '' };

/** One call as a line of a recording, in ASCII, so that its length is its size. */
export function recordLine(call: CallEvent, cooldownMs: number): string {
  const { dependency, operation, key, outcome, reason, status } = call;
  const micros = Math.round(Math.max(0, call.durationMs) * 1000);
  let line = `${startOf(Math.floor(call.startedAtMs))}Z","dependency":${nameOf(dependency)}`;
  if (operation !== undefined) line += `,"operation":${nameOf(operation)}`;
  if (key !== undefined) line += `,"key":${nameOf(key)}`;
  line += `,"duration_ms":${Math.floor(micros / 1000)}.${THREE_DIGITS[micros % 1000]},"outcome":"${outcome}"`;
  if (reason !== undefined) line += `,"reason":"${reason}"`;
  if (status !== undefined) line += `,"status":${status}`;
  // Refusals hide the recovery, so the tuner keeps to the cooldown that was in force.
  if (reason === 'circuit-open') line += `,"cooldown_ms":${cooldownMs}`;
  return `${line}}\n`;
}

function startOf(epochMs: number): string {
  const second = Math.floor(epochMs / 1000);
  if (second !== latest.second) {
    latest = { second, start: `{"v":${RECORD_VERSION},"timestamp":"${new Date(epochMs).toISOString().slice(0, -4)}` };
  }
  return latest.start + THREE_DIGITS[epochMs - second * 1000];
}

function nameOf(name: string): string {
  let json = names.get(name);
  if (json === undefined) {
    if (names.size === MAX_NAMES) names.clear();
    json = JSON.stringify(name).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
    names.set(name, json);
  }
  return json;
}
