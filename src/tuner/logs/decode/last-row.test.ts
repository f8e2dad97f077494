import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { FORMATS, logOf } from '../../../../test/support/log-samples.ts';
import { callsOf, iso, lines, open, read, T0 } from '../../../../test/support/logs.ts';
import { scratchFile } from '../../../../test/support/scratch.ts';
import { readLogs } from '../read-logs.ts';

const CUT = expect.stringContaining('left out the last row, which looks cut off');
const MAY_BE_CUT = expect.stringContaining('its last cell may be cut');
const EARLIER = [{}, { took: 150 }, { status: 404 }];
const LAST = { took: 1503, status: 503, path: '/about' };

/** Reads from standard input, which is quicker than a file for each of many texts. */
function piped() {
  const stdin = vi.spyOn(process, 'stdin', 'get');
  onTestFinished(() => stdin.mockRestore());
  return (content) => {
    stdin.mockReturnValue(Readable.from([Buffer.from(content)]));
    return readLogs(['-']);
  };
}

test.each(FORMATS)(
  '%s, cut anywhere in its last row, has that call right, or says that it is left out or in doubt',
  async (format) => {
    const readText = piped();
    const [before, whole] = [logOf(format, ...EARLIER), logOf(format, ...EARLIER, LAST)];
    const [three, four] = [callsOf(await readText(before)), callsOf(await readText(whole))];
    expect(four.map((call) => call.slice(2))).toEqual([
      [120, 'success'],
      [150, 'success'],
      [120, 'ignored'],
      [1503, 'failure'],
    ]);
    for (let length = before.length + 1; length < whole.length; length++) {
      const logs = await readText(whole.slice(0, length));
      const calls = callsOf(logs);
      const ending = whole.slice(length - 30, length);
      const isInDoubt = format.startsWith('CSV') && logs.warnings.some((each) => each.includes('may be cut'));
      if (isInDoubt) continue;
      expect(calls, ending).toEqual(calls.length === 4 ? four : three);
      if (calls.length === 3) expect(logs.warnings, ending).toContainEqual(CUT);
    }
  },
);

test.each(FORMATS)('%s keeps a last row that only lacks its line end', async (format) => {
  const logs = await open(logOf(format, ...EARLIER, LAST).trimEnd());
  expect([callsOf(logs).length, logs.skipped]).toEqual([4, 0]);
});

test('a table warns of its last row only if the last cell could be cut', async () => {
  const warningsOf = async (format) => (await open(logOf(format, ...EARLIER, LAST).trimEnd())).warnings;
  expect([await warningsOf('CSV'), await warningsOf('CSV that ends in the duration')]).toEqual([[], [MAY_BE_CUT]]);
});

test('JMeter ends every line, so a last row that ends in its duration is left out', async () => {
  const logs = await open(`timeStamp,label,success,elapsed\n${T0},a,true,1503\n${T0},a,true,15`);
  expect([callsOf(logs).length, logs.warnings]).toEqual([1, [CUT]]);
});

test("a name at a table's end is cut if it is only the start of another row's", async () => {
  const log = (...names) =>
    lines('t,duration_ms,status,dependency', ...names.map((name, ms) => `${iso(ms)},5,200,${name}`));
  const count = async (...names) => (await read(log(...names).trimEnd())).length;
  expect([await count('tax', 'tax'), await count('tax', 'ta'), await count('tax', 'stock')]).toEqual([2, 1, 2]);
});

test("nginx's last time isn't trusted if other lines list several", async () => {
  const content = logOf('nginx with bare times', {}, {}, {}).replace('0.120\n', '0.020, 0.100\n');
  expect(await read(content.trimEnd())).toHaveLength(2);
});

test('a gzip file that is cut gives every whole row before the cut', async () => {
  const text = logOf('CSV', ...Array.from({ length: 5000 }, (_, index) => ({ took: index })));
  const [stored, header] = [gzipSync(text, { level: 0 }), 15];
  for (const length of [1000, 60_000]) {
    const logs = await open(stored.subarray(0, header + length));
    expect(callsOf(logs)).toEqual(await read(text.slice(0, length)));
    expect(logs.warnings).toContainEqual(expect.stringContaining('its gzip data ends early'));
  }
  expect(await read(gzipSync(text).subarray(0, -8))).toHaveLength(5000);
});

test('a file that has only the start of a row is passed over among others', async () => {
  const whole = logOf('nginx', {});
  const logs = await readLogs([scratchFile('old', whole), scratchFile('new', whole.slice(0, 75))]);
  expect([callsOf(logs).length, logs.warnings]).toEqual([1, [expect.stringMatching(/new: .*middle of/)]]);
});
