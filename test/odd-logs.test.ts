import { expect, test } from 'vitest';
import { json } from './support/command.ts';
import { scratchFile, scratchFolder } from './support/scratch.ts';
import { EPOCH, seeded } from './support/workload.ts';

/** A recording whose rate, latency and outcomes jump between extremes. */
function oddLog(random) {
  const pick = (...values) => values[Math.floor(random() * values.length)];
  const regime = () => ({
    gapMs: pick(0, 0.1, 20, 20, 500, 200_000),
    durationMs: pick(0, 0.01, 30, 30, 30, 4000, 3_000_000),
    other: pick('failure', 'failure', 'ignored', 'cancelled', 'refused'),
    share: pick(0, 0, 0.05, 0.5, 1),
  });
  const usual = regime();
  let [nowMs, now] = [EPOCH, usual];
  const lines = Array.from({ length: pick(1, 3, 250, 1500, 1500) }, () => {
    if (random() < 0.01) now = random() < 0.6 ? usual : regime();
    nowMs += now.gapMs * random() * 2;
    const outcome = random() < now.share ? now.other : 'success';
    return JSON.stringify({
      v: 1,
      timestamp: new Date(nowMs),
      dependency: 'a',
      duration_ms: now.durationMs * (0.5 + random()),
      outcome,
    });
  });
  return scratchFile('calls.jsonl', `${lines.join('\n')}\n`);
}

const FLAGS = [
  [],
  ['--probe-early'],
  ['--instances', '5'],
  ['--sample-rate', '20%'],
  ['--caller-timeout', '2s'],
  ['--recovery', '7s'],
];

test.each(Array.from({ length: 36 }, (_, seed) => seed))(
  'odd log %i gives settings that replay as tune said, and lint with no error',
  async (seed) => {
    const [log, out] = [oddLog(seeded(seed * 7919 + 1)), scratchFolder()];
    const flags = FLAGS[Math.floor(seed / 2) % FLAGS.length];
    const [target, file] = seed % 2 ? ['resilience4j', 'application.yml'] : ['switchgear', 'switchgear.yaml'];
    const [tuned] = (await json('tune', log, '--target', target, '--out', out, ...flags)).dependencies;
    expect(JSON.stringify([tuned.reasons, tuned.notes, tuned.checklist])).not.toMatch(/NaN|Infinity|undefined/);
    expect(tuned.checklist.recommended.filter(({ result }) => result === 'fail')).toEqual([]);

    const coverage = /instances|sample/.test(flags[0]) ? flags : [];
    const [replayed] = (await json('replay', log, '--config', `${out}/${file}`, ...coverage)).dependencies;
    expect(replayed.replay.current).toEqual(tuned.replay.recommended);
    expect(
      (await json('lint', `${out}/${file}`, '--log', log, ...flags.filter((flag) => flag !== '--probe-early')))
        .findings,
    ).toEqual([]);
  },
);
