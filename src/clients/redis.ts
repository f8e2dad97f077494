import { type Client, codeTable, type Fault, type FaultKind, type Shape, shapeOf } from './fault.ts';

/** An error reply's first word. */
const PREFIXES = codeTable({
  invalid: 'ERR WRONGTYPE CROSSSLOT NOSCRIPT INVALIDOBJ',
  missing: 'NOGROUP',
  conflict: 'BUSYGROUP BUSYKEY',
  unauthenticated: 'NOAUTH WRONGPASS',
  forbidden: 'NOPERM',
  contention: 'TRYAGAIN',
  failed: 'LOADING BUSY CLUSTERDOWN MASTERDOWN READONLY OOM MISCONF NOREPLICAS MOVED ASK EXECABORT',
});

/** `ERR` is for bad commands, but a full server, a proxy with no backend and a hosted plan's limit use it too. */
const NOT_THE_COMMAND =
  /^(?:ERR )?(?:max |connection |operation timed out|broken pipe|no route|no upstream|upstream|backend|internal|server )/i;
/** A transaction's error, and a script's before Redis 7, quote the reply that caused it. */
const QUOTED = /^(?:EXECABORT Transaction discarded because of: -?|ERR Error running script .{0,200}? -)([A-Z]{3,} .*)/;
const FROM_SCRIPT = /user_(?:script|function)/;

/** `ioredis` and `redis` (node-redis). Both give the server's error reply as the message. */
export const redis: Client = {
  systems: /^(?:redis|valkey)$/,
  ownCodes:
    /^(?:WRONGTYPE|CROSSSLOT|EXECABORT|NOSCRIPT|NOGROUP|BUSYGROUP|NOAUTH|WRONGPASS|NOPERM|LOADING|CLUSTERDOWN|MASTERDOWN|READONLY|OOM|MISCONF)$/,
  // Tracers log the class of the error in place of a code, and the reply as the message.
  kindOf: (code, { message = '' }) => kindOfReply(message) ?? kindOfReply(code),
  faultOf(error): Fault | undefined {
    const { replies, errorIndexes, previousErrors } = error;
    // A transaction of node-redis, whose other commands have run.
    if (Array.isArray(replies) && Array.isArray(errorIndexes)) {
      return { ...faultOfReply(shapeOf(replies[errorIndexes[0]])), partial: true };
    }
    const message = String(error.message);
    if (message === 'One (or more) of the watched keys has been changed') return { kind: 'contention', code: 'WATCH' };
    if (/^"arguments\[\d+\]" must be of type/.test(message)) return { kind: 'invalid', code: 'Argument', unsent: true };
    if (isScriptsOwn(error, message)) return { kind: 'invalid', code: 'Script', partial: true };
    if (kindOfReply(message) === undefined || !isReply(error)) return undefined;
    // ioredis lists the errors for which a transaction was discarded.
    return faultOfReply(Array.isArray(previousErrors) ? shapeOf(previousErrors[0] ?? error) : error);
  },
};

/** A reply that has none of the server's own codes comes from a script, as with `redis.error_reply('sold out')`. */
function isScriptsOwn(error: Shape, message: string): boolean {
  const isSurelyReply = error.name === 'ReplyError' || error.constructor?.name === 'SimpleError';
  return isSurelyReply && kindOfReply(message) === undefined;
}

function faultOfReply(error: Shape): Fault {
  const reply = String(error.message);
  // A script is not rolled back when it fails.
  return { kind: kindOfReply(reply) ?? 'failed', code: prefixOf(reply), partial: FROM_SCRIPT.test(reply) };
}

function kindOfReply(whole: string): FaultKind | undefined {
  const reply = QUOTED.exec(whole)?.[1] ?? whole;
  return NOT_THE_COMMAND.test(reply) ? 'failed' : PREFIXES.get(prefixOf(reply));
}

function prefixOf(reply: string): string {
  return reply.split(' ', 1)[0] as string;
}

/**
 * ioredis adds the command to a reply. node-redis adds nothing, and a bundler may rename its classes, so its reply is
 * known as a bare error whose class is derived from `Error` and has no name of its own.
 */
function isReply(error: Shape): boolean {
  if (error.name === 'ReplyError' || Array.isArray(shapeOf(error.command).args)) return true;
  return (
    error.name === 'Error' && !Object.hasOwn(Object.getPrototypeOf(error), 'name') && Object.keys(error).length === 0
  );
}
