import { createHash } from 'node:crypto';
import { Redis, type RedisOptions } from 'ioredis';
import type { Clock, Timer } from '../config/options.ts';
import { systemClock } from '../runtime/platform/system-clock.ts';
import { within } from '../runtime/platform/within.ts';
import type { FleetSettings } from './options.ts';

/** Connecting may take this many timeouts, which leaves time to get past Sentinels that don't answer. */
const CONNECT_TIMEOUTS = 10;

/**
 * The least pause between attempts to connect through Sentinel. ioredis's socket to a Sentinel keeps the process alive
 * for 2 s after an attempt, so with a shorter pause the process could never exit.
 */
const SENTINEL_PAUSE_MS = 3000;

/** Real time, with timers that don't keep the process alive. */
export const backgroundClock: Clock = {
  ...systemClock,
  wakeAt(atMs, wake): Timer {
    const timer = systemClock.wakeAt(atMs, wake);
    timer.keepAlive(false);
    return timer;
  },
};

/**
 * A Redis connection that is opened on demand and replaced when it fails. ioredis's own reconnection is off, because
 * its timers would keep the process alive.
 */
export class Connection {
  private readonly settings: FleetSettings;
  private readonly source: string;
  private readonly digest: string;
  private current: { client: Redis; ready: Promise<void> } | undefined;
  private failure: { error: unknown; atMs: number } | undefined;

  constructor(settings: FleetSettings, script: string) {
    this.settings = settings;
    this.source = script;
    this.digest = createHash('sha1').update(script).digest('hex');
  }

  /** Runs the script. It rejects in bounded time, with an error that holds no password. */
  async run(keys: readonly string[], args: readonly (string | number)[]): Promise<unknown> {
    const { timeout } = this.settings;
    try {
      const { client, ready } = this.open();
      await within(backgroundClock, timeout, ready);
      return await within(backgroundClock, timeout, this.send(client, keys, args)).catch((error: Error) => {
        // After a timeout or READONLY, a new connection may reach the new primary. Other error replies would only
        // recur.
        if (error.name !== 'ReplyError' || error.message.includes('READONLY')) this.drop(client, error);
        throw error;
      });
    } catch (error) {
      throw new Error(this.describe(error));
    }
  }

  close(): void {
    if (this.current !== undefined) this.drop(this.current.client, new Error('the fleet is closed'));
  }

  private send(client: Redis, keys: readonly string[], args: readonly (string | number)[]): Promise<unknown> {
    return client.evalsha(this.digest, keys.length, ...keys, ...args).catch((error: Error) => {
      if (!error.message.startsWith('NOSCRIPT')) throw error;
      return client.eval(this.source, keys.length, ...keys, ...args);
    });
  }

  private open(): { client: Redis; ready: Promise<void> } {
    if (this.current !== undefined) return this.current;
    const { url, redis, interval, timeout } = this.settings;
    // Many dependencies share this connection. Without a pause, their syncs together would reconnect nonstop.
    const pauseMs = Math.max(interval / 2, redis?.sentinels === undefined ? 0 : SENTINEL_PAUSE_MS);
    if (this.failure && systemClock.now() - this.failure.atMs < pauseMs) throw this.failure.error;
    const options = {
      connectionName: 'switchgear',
      connectTimeout: timeout,
      sentinelCommandTimeout: timeout,
      ...redis,
      lazyConnect: true,
      enableOfflineQueue: false,
      // Without the check, ioredis 5 is ready before its password has been accepted, and a refusal gets the wrong cause.
      enableReadyCheck: true,
      maxLoadingRetryTime: interval,
      autoResendUnfulfilledCommands: false,
      retryStrategy: () => null,
      sentinelRetryStrategy: () => null,
      reconnectOnError: null,
      failoverDetector: false,
      disconnectTimeout: 0,
    } satisfies RedisOptions;
    const client = url === undefined ? new Redis(options) : new Redis(url, options);
    // The 'error' event has the cause. The promise of `connect()` says only that the connection is closed.
    let cause: unknown;
    client.on('error', (error) => {
      cause ??= error;
    });
    client.on('connect', () => client.stream.unref());
    client.on('end', () => this.drop(client, cause ?? new Error('the connection was closed')));
    // ioredis may report ready although Redis refused a command of the handshake, such as selecting the database.
    const greeted = client.connect().then(() => (cause === undefined ? undefined : Promise.reject(cause)));
    const ready = within(backgroundClock, CONNECT_TIMEOUTS * timeout, greeted).catch((error) => {
      this.drop(client, cause ?? error);
      throw cause ?? error;
    });
    this.current = { client, ready };
    return this.current;
  }

  private drop(client: Redis, error: unknown): void {
    if (this.current?.client !== client) return;
    this.current = undefined;
    this.failure = { error, atMs: systemClock.now() };
    client.disconnect();
    client.stream?.destroy();
  }

  /**
   * The error's message with passwords masked. The rest of the error is dropped, because ioredis attaches the command's
   * arguments to it. Redis may also repeat them in the message.
   */
  private describe(error: unknown): string {
    const { url, redis } = this.settings;
    const { message, code } = error as NodeJS.ErrnoException;
    const parsed = url === undefined ? undefined : new URL(url);
    const inUrl = [decodeURIComponent(parsed?.password ?? ''), parsed?.searchParams.get('password')];
    let text = String(message || code).replace(/,? with args beginning with.*/s, '');
    for (const secret of [...inUrl, redis?.password, redis?.sentinelPassword]) {
      if (secret) text = text.replaceAll(secret, '***');
    }
    return text;
  }
}
