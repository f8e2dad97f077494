import { inspect } from 'node:util';
import { printable } from '../../config/printable.ts';
import { causesOf } from '../../runtime/errors/causes.ts';

const MAX_LENGTH = 500;

/** A failure as one line, for the person who lists the outbox. */
export function describeFailure(cause: unknown, status: number | undefined): string {
  const messages = causesOf(cause).map((link) => {
    const { message, code } = link as { message?: unknown; code?: unknown };
    return [message, code].find((text) => typeof text === 'string' && text !== '');
  });
  const text = messages.filter(Boolean).join(': ') || (typeof cause === 'object' ? 'it failed' : inspect(cause));
  const answered = status === undefined || text.includes(String(status)) ? '' : `answered ${status}: `;
  return printable(`${answered}${text}`.slice(0, MAX_LENGTH));
}
