import { setTimeout as sleep } from 'node:timers/promises';

const TICK_MS = 20;

/** Makes calls of every kind, and keeps its own books on them. */
export class Load {
  /** Most calls share this signal, as those of a server that can be stopped do. */
  signal = new AbortController().signal;
  made = 0;
  writes = 0;
  firstAttempts = 0;
  pending = 0;
  longestMs = 0;
  faults = new Set();
  #ticks = 0;

  constructor(instances) {
    this.instances = instances;
    for (const { catalog, tenants } of instances) {
      for (const each of [catalog, tenants]) each.on('call', ({ attempt }) => attempt === 1 && this.firstAttempts++);
    }
  }

  /** Offers calls at a steady rate, whatever becomes of them. */
  async offer(ms) {
    for (const untilMs = performance.now() + ms; performance.now() < untilMs; await sleep(TICK_MS)) {
      this.#ticks++;
      for (const instance of this.instances) this.#tick(instance, this.#ticks);
    }
  }

  #tick({ catalog, tenants, item, charge }, n) {
    const { signal } = this;
    const read = (response) => response?.body.text();
    const shard = `shard-${n % 4}`;
    this.#call(() => item.with({ signal })(n % 500));
    this.#call((fallback) => catalog.request({ path: `/${shard}/${n}`, key: shard, signal, fallback }).then(read));
    this.#call((fallback) => catalog.fetch('/impatient', { signal: AbortSignal.timeout(n % 200), fallback }));
    this.#call(() => fetch(`${catalog.origin}/sdk`, { dispatcher: catalog.dispatcher }).then((each) => each.text()));

    // Most keys are never seen again, and some of the work outlasts its timeout and ignores its signal.
    const key = n % 2 === 0 ? `tenant ${n}` : n % 10;
    const work = () =>
      sleep(n % 97 === 0 ? 900 : n % 20).then(() => (key === 3 ? Promise.reject(new Error('down')) : n));
    this.#call((fallback) =>
      tenants.call(work, { key, idempotent: true, signal, deadline: 100 + (n % 900), fallback }),
    );

    if (n % 5 !== 0) return;
    this.writes++;
    void this.#track(
      charge(n).catch((error) => this.faults.add(`A write was neither sent nor queued: ${error.message}`)),
    );
  }

  #call(make) {
    let answers = 0;
    const answer = () => ++answers > 1 && this.faults.add('A fallback ran twice, or after its caller had an answer');
    const settled = () => {
      answers = 1;
    };
    this.made++;
    void this.#track(make(() => void answer()).then(settled, settled));
  }

  async #track(call) {
    const beganMs = performance.now();
    this.pending++;
    await call;
    this.pending--;
    this.longestMs = Math.max(this.longestMs, performance.now() - beganMs);
  }
}
