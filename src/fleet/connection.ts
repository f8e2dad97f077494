import { createHash } from 'node:crypto';
import { Redis, type RedisOptions } from 'ioredis';
import type { Clock, Timer } from '../config/options.ts';
import { systemClock } from '../runtime/platform/system-clock.ts';
import { within } from '../runtime/platform/within.ts';
import type { FleetSettings } from './options.ts';

/** Connecting may take this many timeouts, which leaves time to get past Sentinels that don't answer. */
const CONNECT_TIMEOUTS = 10;

/** ioredis's socket to a Sentinel holds the process for 2 s after an attempt. With no gap, the process could never end. */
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

/** A connection that is made when it is needed and replaced when it fails. ioredis's own retries would hold the process. */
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
        // Another connection may reach the new primary. Redis's other refusals would be the same on any.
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
    // Many dependencies share the connection, and between them they would try it without a pause.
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
    // The event has the cause, where the promise says only that the connection is closed.
    let cause: unknown;
    client.on('error', (error) => {
      cause ??= error;
    });
    client.on('connect', () => client.stream.unref());
    client.on('end', () => this.drop(client, cause ?? new Error('the connection was closed')));
    // ioredis may call itself ready after Redis has refused a part of the greeting, such as the database's number.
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

  /** Only the message is kept, since ioredis puts a command's arguments on its error. Redis, too, may repeat them. */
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
