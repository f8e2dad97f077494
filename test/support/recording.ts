import { join } from 'node:path';
import { dependency } from '../../src/index.ts';
import { fakeClock } from '../../src/testing/index.ts';
import { scratchFolder } from './scratch.ts';
import { EPOCH, seeded } from './workload.ts';

/** Makes random calls of 20 to 60 ms on a fake clock. `fails` gets the second and the key, and may act on the dependency. */
export async function drive(
  guarded,
  clock,
  { seconds, rate, keyOf = () => undefined, fails = () => false, failing = 0.01 },
) {
  const random = seeded(1);
  const fromMs = clock.now();
  while (clock.now() - fromMs < seconds * 1000) {
    await clock.advance((-Math.log(1 - random()) * 1000) / rate);
    const key = keyOf(random());
    const failed = fails((clock.now() - fromMs) / 1000, key, guarded) || random() < failing;
    const durationMs = 20 + random() * 40;
    const work = () => clock.sleep(durationMs).then(() => (failed ? Promise.reject(new Error('down')) : 'live'));
    void guarded.call(work, { key, fallback: null });
  }
  await clock.advance('1s');
}

/** The path of the library's own recording of such calls. */
export async function recording(options, traffic) {
  const [record, clock] = [join(scratchFolder(), 'calls.jsonl'), { ...fakeClock(), originMs: EPOCH }];
  const guarded = dependency('stock', { timeout: { total: '2s' }, ...options, record, clock });
  await drive(guarded, clock, traffic);
  await guarded.close();
  return record;
}
