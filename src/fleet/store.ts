import * as v from 'valibot';
import { quote } from '../config/fields.ts';
import { type Agreement, type FleetView, latestMs, MAX_FAILED_BY, MAX_FAILED_ROUNDS } from '../core/fleet.ts';
import type { Connection } from './connection.ts';
import { type FleetSettings, leaseMs } from './options.ts';
import { FORMAT_VERSION } from './script.ts';

/** An instance's part: a voter and a member count towards the fleet's size, and a listener doesn't. */
export type Role = 'voter' | 'member' | 'listener';

/** How far an agreement's times may be ahead of Redis's clock. A small correction of that clock does no harm. */
const AHEAD_MS = 1000;

const whole = (max: number): v.GenericSchema<number> => v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(max));
const ms = whole(Number.MAX_SAFE_INTEGER);
const amount = v.pipe(v.number(), v.minValue(0), v.maxValue(Number.MAX_SAFE_INTEGER));
const id = v.pipe(v.string(), v.maxLength(64));
const schema = v.variant('state', [
  v.object({ state: v.literal('closed'), id, atMs: ms }),
  v.object({
    state: v.literal('open'),
    id,
    atMs: ms,
    cooldownMs: whole(2 ** 32),
    failedRounds: whole(MAX_FAILED_ROUNDS),
    failedBy: v.pipe(v.array(id), v.maxLength(MAX_FAILED_BY)),
    succeeded: whole(2 ** 31),
    wantedAtMs: v.optional(ms),
    turn: v.optional(v.object({ holder: id, atMs: ms })),
    // The first release drops the fields below whenever it rewrites an opening, so nothing may depend on them.
    learned: v.optional(
      v.object({
        outage: v.optional(
          v.object({ ageMs: amount, calls: amount, probeAgeMs: v.optional(amount), costlyProbes: v.optional(amount) }),
        ),
        latency: v.optional(v.object({ meanMs: amount, peakMs: amount })),
      }),
    ),
    split: v.optional(v.literal(true)),
  }),
]);

/** One dependency's keys in Redis, as one instance reads and writes them. */
export class FleetStore {
  /** The digest of the last agreement read. Redis accepts a vote or a proposal only if that agreement is unchanged. */
  seen = '';
  private readonly connection: Connection;
  private readonly keys: readonly [state: string, instances: string, votes: string];
  private readonly instance: readonly [id: string, leaseMs: number];

  constructor(connection: Connection, settings: FleetSettings, dependency: string, instance: string) {
    // A brace in the name would end the hash tag.
    const prefix = `switchgear:{${settings.name}:${dependency.replace(/[%{}]/g, encodeURIComponent)}}`;
    this.connection = connection;
    this.keys = [`${prefix}:state`, `${prefix}:instances`, `${prefix}:votes`];
    this.instance = [instance, leaseMs(settings)];
  }

  /**
   * Reports this instance's role and proposal, and reads the fleet's state, in one round trip. Rejects if Redis can't
   * be used. Corrupt data is deleted before it rejects.
   */
  async exchange(role: Role, proposal?: Agreement): Promise<FleetView> {
    const reply = await this.run(role, proposal?.state ?? 'keep', proposal ? JSON.stringify(proposal) : '');
    const [status, detail = '', text = '', ...numbers] = reply;
    if (status === 'newer') {
      throw new Error(
        `${this.keys[0]} has version ${detail}, and this release reads ${FORMAT_VERSION}; upgrade Switchgear`,
      );
    }
    if (status !== 'ok') throw new Error(`${detail} was not in Switchgear's format, and has been deleted`);

    const [nowMs = 0, instances = 0, votes = 0] = numbers.map(Number);
    const agreement = parse(text);
    this.seen = detail;
    if (text === '' || (agreement !== undefined && latestMs(agreement) <= nowMs + AHEAD_MS)) {
      return { nowMs, instances, votes, agreement };
    }
    await this.run(role, 'erase', '');
    const fault = agreement === undefined ? "is not in Switchgear's format" : "is ahead of Redis's clock";
    throw new Error(`${this.keys[0]} held ${quote(text)}, which ${fault}, and has been deleted`);
  }

  private async run(role: Role, change: string, proposal: string): Promise<string[]> {
    const reply = await this.connection.run(this.keys, [...this.instance, role, this.seen, change, proposal]);
    return (reply as unknown[]).map(String);
  }
}

function parse(text: string): Agreement | undefined {
  try {
    return text === '' ? undefined : v.parse(schema, JSON.parse(text));
  } catch {
    return undefined;
  }
}
