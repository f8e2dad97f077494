import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { callsOf, OUTCOMES, open, read, T0 } from '../../../test/support/logs.ts';
import { scratchFile, scratchFolder } from '../../../test/support/scratch.ts';
import { readLogs } from './read-logs.ts';

const HEADER = 'timestamp,dependency,duration_ms,status';
const ROWS = [
  '2025-03-14T13:05:09.250Z,stock,12.5,200',
  '2025-03-14T13:05:10.250Z,stock,1500,503',
  '2025-03-14T13:05:11.250Z,tax,7,404',
];
const CSV = `${[HEADER, ...ROWS].join('\n')}\n`;
const CALLS = [
  ['stock', 0, 12.5, 'success'],
  ['stock', 1000, 1500, 'failure'],
  ['tax', 2000, 7, 'ignored'],
];
const JSONL = ROWS.map((row) => row.split(','))
  .map(
    ([timestamp, dependency, ms, status]) =>
      `${JSON.stringify({ timestamp, dependency, duration_ms: +ms, status: +status })}\n`,
  )
  .join('');
const ARRAY = JSON.stringify(
  JSONL.trim()
    .split('\n')
    .map((line) => JSON.parse(line)),
  null,
  2,
);
const withCell = (column, ...values) =>
  `${HEADER}\n${values.map((value) => `${ROWS[0].split(',').with(column, `"${value}"`)}\n`).join('')}`;

describe('the plain log', () => {
  test.each([
    ['CSV', CSV],
    ['no last line end', CSV.trimEnd()],
    ['CRLF and a byte-order mark', `\ufeff${CSV.replaceAll('\n', '\r\n')}`],
    ['CR alone', CSV.replaceAll('\n', '\r')],
    ['UTF-16', Buffer.from(`\ufeff${CSV}`, 'utf16le')],
    ['big-endian UTF-16', Buffer.from(`\ufeff${CSV}`, 'utf16le').swap16()],
    ['UTF-16 in gzip', gzipSync(Buffer.from(`\ufeff${CSV}`, 'utf16le'))],
    ['tabs', CSV.replaceAll(',', '\t')],
    ['semicolons and decimal commas', CSV.replaceAll(',', ';').replaceAll('.', ',')],
    ['a thousands mark', CSV.replace('1500', '"1,500"')],
    ['spaces around cells', CSV.replaceAll(',', ' , ')],
    ['other spellings of the headings', CSV.replace(HEADER, 'Time Stamp,DEPENDENCY,Duration (ms),statusCode')],
    ['a title, blank rows and a comment', `Calls, March, all hosts\n\n${CSV.replace('\n', '\n,,,\n\n# note\n')}\n`],
    ['two files joined', `${HEADER}\n${ROWS[0]}\n${HEADER}\n${ROWS[1]}\n${ROWS[2]}\n`],
    ['rows out of order', `${HEADER}\n${ROWS.toReversed().join('\n')}\n`],
    ['JSON Lines', JSONL],
    ['a Markdown fence', `\`\`\`csv\n${CSV}\`\`\`\n`],
    ['JSON Lines in a fence, with commas after them', `\`\`\`\n${JSONL.replaceAll('}', '},')}\`\`\`\n`],
    ['colour codes and a NUL in a name', CSV.replace('stock,1500', '\x1b[31mstock\x1b[0m\0,1500')],
    ['gzip', gzipSync(CSV)],
    ['two gzip files joined', Buffer.concat([gzipSync(CSV.slice(0, 60)), gzipSync(CSV.slice(60))])],
    ['a JSON array', ARRAY],
    ['a JSON array on one line', JSON.stringify(JSON.parse(ARRAY))],
    [
      'indented JSON objects',
      JSON.parse(ARRAY)
        .map((row) => JSON.stringify(row, null, 2))
        .join('\n'),
    ],
    ['a row just under the limit', CSV.replace(',200', `,200${' '.repeat(999_900)}`)],
    [
      'JSON Lines with blank lines and numbers as text',
      JSONL.replaceAll('\n', '\r\n\r\n').replace(/:([\d.]+)([,}])/g, ':"$1"$2'),
    ],
  ])('reads the same with %s', async (_, content) => {
    const logs = await open(content);
    expect([callsOf(logs), logs.skipped]).toEqual([CALLS, 0]);
  });

  test.each([
    '1741957509.25',
    '1741957509250',
    '1741957509250000',
    '1741957509250000000',
    '1,741,957,509,250',
    '2025-03-14 13:05:09,250',
    '2025-03-14T15:35:09.250+02:30',
    '2025-03-14 08:05:09.250 -0500',
    '2025/03/14 13:05:09.250 UTC',
    '14.03.2025 13:05:09.250',
    '14/03/2025 13:05:09.250',
    '3/14/25 1:05:09.250 PM',
    '[14/Mar/2025:13:05:09.250 +0000]',
    'Fri, 14 Mar 2025 13:05:09.250 GMT',
    'Mar 14, 2025 @ 13:05:09.250',
    '2025-03-14 13:05:09.25 +0000 UTC',
    '2025-03-14T14:05:09.250+01:00[Europe/Paris]',
    'March 14, 2025 1:05:09.250 pm',
  ])('reads the time %s', async (time) => {
    expect(await read(withCell(0, time))).toEqual([CALLS[0]]);
  });

  test('knows HTTP statuses, common words and system errors', async () => {
    const outcomes = async (...statuses) => new Set((await read(withCell(3, ...statuses))).map((call) => call[3]));
    expect(await outcomes('200', '304', '200 OK', 'OK', 'Success', 'true')).toEqual(new Set(['success']));
    expect(await outcomes('500', '408', '429', '0', 'FAIL', 'timeout', 'ECONNRESET')).toEqual(new Set(['failure']));
    expect(await outcomes('400', '404', '498')).toEqual(new Set(['ignored']));
  });

  test('joins several files of different formats, and reads a file named twice once', async () => {
    const csv = scratchFile('a.csv', CSV);
    expect(callsOf(await readLogs([csv, scratchFile('b.jsonl', JSONL), csv]))).toEqual(
      CALLS.flatMap((call) => [call, call]),
    );
  });

  test('reads a log longer than its buffers, with quoted line breaks, and still counts lines', async () => {
    const rows = `${ROWS[0]},"two\r\nlines"\r\n`.repeat(20_000);
    const logs = await open(`${HEADER},note\r\n${rows}rubbish\r\n${ROWS[0]},\r\n`);
    expect([logs.traces.get('stock').length, logs.skipped]).toEqual([20_001, 1]);
    expect(logs.warnings[0]).toMatch(/skipped 1 unreadable row; the first is .*log:40002: 'rubbish' is no date/);
  });

  test('takes other spellings of a name as the commonest one, and says so', async () => {
    const logs = await open(withCell(1, 'CAFÉ', 'café', 'cafe\u0301', 'café', 'café.'));
    expect([[...logs.traces.keys()], logs.traces.get('café').length, logs.warnings.length]).toEqual([['café'], 5, 3]);
  });

  test('passes over an empty file and a link among rotated logs', async () => {
    const [full, link] = [scratchFile('a.csv', CSV), `${scratchFolder()}/current`];
    symlinkSync(full, link);
    const logs = await readLogs([full, link, scratchFile('a.csv.1', '')]);
    expect([callsOf(logs), logs.warnings]).toEqual([CALLS, [expect.stringContaining('a.csv.1 is empty')]]);
  });

  test.each([
    [CSV.replace('dependency', 'who'), "grouped as 'unknown'; --dependency-column"],
    [CSV.replace('dependency', 'service'), "grouped by 'service'; --dependency-column"],
    [withCell(3, 0), 'add it with --success'],
  ])('warns of what may be a misreading: %#', async (content, warning) => {
    expect((await open(content)).warnings).toEqual([expect.stringContaining(warning)]);
  });

  test('spreads whole seconds that mark the end of a call before it finds the start', async () => {
    const calls = await read(withCell(0, 1741957509, 1741957509).replaceAll('12.5', '100'), { timeMarks: 'end' });
    expect(calls.map((call) => call[1])).toEqual([-350, 150]);
  });

  test('spreads the calls of each whole second over it, and says so', async () => {
    const logs = await open(withCell(0, 1741957509, 1741957509, 1741957510));
    expect(callsOf(logs).map((call) => call[1])).toEqual([-250, 250, 750]);
    expect(logs.warnings).toEqual([expect.stringContaining('whole seconds')]);
  });
});

describe('the input', () => {
  test('may be standard input, with gzip that arrives a byte at a time', async () => {
    const bytes = [...gzipSync(CSV)].map((byte) => Buffer.of(byte));
    const stdin = vi.spyOn(process, 'stdin', 'get').mockReturnValue(Readable.from(bytes));
    onTestFinished(() => stdin.mockRestore());
    expect(callsOf(await readLogs(['-', '-']))).toEqual(CALLS);
  });

  test('may be a pipe, whose progress is known only at its end', async () => {
    const [pipe, shares] = [`${scratchFolder()}/pipe`, []];
    execFileSync('mkfifo', [pipe]);
    const [logs] = await Promise.all([readLogs([pipe], {}, (share) => shares.push(share)), writeFile(pipe, CSV)]);
    expect([callsOf(logs), shares]).toEqual([CALLS, [1]]);
  });

  test('reports the share of all bytes that is read', async () => {
    const file = (name) => scratchFile('a.csv', `${HEADER}\n${`${ROWS[0].replace(/^2025/, name)}\n`.repeat(10_000)}`);
    const shares = [];
    await readLogs([file(2025), file(2026)], {}, (share) => shares.push(share));
    expect(shares).toEqual([...new Set(shares)].sort((a, b) => a - b));
    expect([shares[0] < 0.1, shares.includes(0.5), shares.at(-1)]).toEqual([true, true, 1]);
  });

  test('may have a file with no calls among the others', async () => {
    const logs = await readLogs([scratchFile('a.csv', `${HEADER}\n`), scratchFile('b.csv', CSV)]);
    expect([callsOf(logs), logs.warnings]).toEqual([CALLS, [expect.stringContaining('a.csv: it has no calls')]]);
  });

  test.each([
    ['kubectl --timestamps', '2025-03-14T13:05:09.123456789Z '],
    ['kubectl --prefix', '[pod/shop-7d9f/app] '],
    ['both', '[pod/shop-7d9f/app] 2025-03-14T13:05:09.123456789+01:00 '],
    ['a container runtime', '2025-03-14T13:05:09.123456789Z stdout F '],
    ['Docker Compose', 'shop-1  | '],
    ['syslog', 'Mar  4 13:05:09 web1 shop[12]: '],
    ['syslog on the wire', '<134>Mar 14 13:05:09 shop: '],
    ['rsyslog', '2025-03-14T13:05:09.123456+00:00 web1 shop[12]: '],
    ['RFC 5424', '<134>1 2025-03-14T13:05:09Z web1 shop 12 - - '],
  ])('may have the prefix of %s', async (_, prefix) => {
    expect(await read(JSONL.replaceAll('{', `${prefix}{`))).toEqual(CALLS);
  });

  test("may be Docker's own log file", async () => {
    const wrapped = JSONL.replace(/.+\n/g, (log) => `${JSON.stringify({ log, stream: 'stdout' })}\n`);
    expect(await read(wrapped)).toEqual(CALLS);
  });
});

describe('a table without flags', () => {
  const table = (headings, ...rows) => `${[headings, ...rows].join('\n')}\n`;
  const jsonl = (...rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');

  test('has nested keys found by their dotted paths, among other events', async () => {
    const row = {
      '@timestamp': new Date(T0).toISOString(),
      service: { name: 'shop' },
      event: { duration_ms: 12 },
      url: { full: 'https://me:secret@Stock.test:443/items?key=1' },
      http: { request: { method: 'PUT' }, response: { status_code: 503 } },
    };
    const started = { '@timestamp': row['@timestamp'], message: 'started' };
    const logs = await open(jsonl(started, started, row));
    expect([callsOf(logs), logs.skipped]).toEqual([[['stock.test', 0, 12, 'failure']], 2]);
    expect(logs.traces.get('stock.test').usage).toEqual({ reads: 0, writes: 1, http: 1, other: 0 });
    expect((await read(jsonl(row), { dependencyColumn: 'service.name' }))[0][0]).toBe('shop');
  });

  test('knows an end by its heading, and does not shift it twice', async () => {
    const content = table('end_time,dependency,latency_ms,code', `${T0 + 40},a,40,200`);
    for (const options of [{}, { timeMarks: 'end' }])
      expect(await read(content, options)).toEqual([['a', 0, 40, 'success']]);
  });

  test('takes the duration from a start and an end', async () => {
    const content = table('start_time,end_time,dependency,status', `${T0},${T0 + 40},a,200`);
    expect(await read(content)).toEqual([['a', 0, 40, 'success']]);
  });

  test('takes an error with no status as a failure', async () => {
    const call = { timestamp: T0, dependency: 'a', duration_ms: 1 };
    const calls = await read(jsonl({ ...call, status: 200, error: null }, { ...call, error: 'socket hang up' }));
    expect(calls.map((each) => each[3])).toEqual(['success', 'failure']);
  });

  test('groups by hosts, unless they are addresses or one dependency that moved', async () => {
    const names = async (hosts) => [
      ...(await open(table('t,host,duration_ms,status', ...hosts.map((host) => `${T0},${host},1,200`)))).traces.keys(),
    ];
    expect(await names(['a', 'b', 'a'])).toEqual(['a', 'b']);
    expect(await names(['192.0.2.1', '192.0.2.2'])).toEqual(['unknown']);
    expect(await names(['a', 'b', 'c'].flatMap((host) => Array(30).fill(host)))).toEqual(['unknown']);
  });

  test('finds a dependency key that first appears far down', async () => {
    const call = { timestamp: T0, duration_ms: 1, status: 200 };
    const logs = await open(jsonl(...Array(3000).fill(call), { ...call, dependency: 'late' }));
    expect([...logs.traces.keys()]).toEqual(['unknown', 'late']);
  });

  test('asks for no dependency column beside --name', async () => {
    const content = jsonl({ timestamp: T0, upstream: 'a', peer_service: 'b', duration_ms: 1, status: 200 });
    await expect(open(content)).rejects.toThrow('choose one with --dependency-column');
    expect(await read(content, { name: 'c' })).toEqual([['c', 0, 1, 'success']]);
  });

  test('reads each ISO time right as the minute, the zone and the digits change', async () => {
    const times = ['05:09Z', '05:09.5Z', '05:59.123456789Z', '05:10.250+01:00', '06:00.001+01:00', '06:00.001Z'];
    const texts = times.map((time) => `2025-03-14T13:${time}`);
    const expected = texts.map((text) => Date.parse(text) - T0).sort((a, b) => a - b);
    expect((await read(withCell(0, ...texts))).map((call) => call[1])).toEqual(expected);
    expect((await open(withCell(0, texts[0], texts[1], '2025-03-14T13:05:75.000Z'))).skipped).toBe(1);
  });

  test.each([
    ['client_ip', '192.0.2.1', "clients' addresses"],
    ['url.query', 'key=1', 'queries'],
    ['http_authorization', 'Bearer abc', 'credentials'],
  ])('refuses to group by %s', async (dependencyColumn, value, what) => {
    const content = table(`t,${dependencyColumn},duration_ms,status`, `${T0},${value},1,200`);
    await expect(open(content, { dependencyColumn })).rejects.toThrow(`'${dependencyColumn}' holds ${what}`);
  });

  test('makes one dependency of an endpoint with thousands of URLs', async () => {
    const rows = Array.from({ length: 3000 }, (_, id) => `${T0},/items/${id}?key=${id},1,200`);
    const logs = await open(table('t,path,duration_ms,status', ...rows), { dependencyColumn: 'path' });
    expect([...logs.traces.keys()]).toEqual(['/items/:id']);
  });
});

describe('any other CSV', () => {
  test('is read by flags that name its columns, units and statuses', async () => {
    const content = `when;who;took;result\n${T0 / 1000 + 0.5};db;0.5;DONE\n${T0 / 1000 + 3};db;2;Aborted\n`;
    const columns = { timeColumn: 'when', dependencyColumn: 'WHO', durationColumn: 'took', statusColumn: 'result' };
    const options = { ...columns, timeMarks: 'end', durationUnit: 's', success: ['done'], failure: ['aborted'] };
    expect(await read(content, options)).toEqual([
      ['db', 0, 500, 'success'],
      ['db', 1000, 2000, 'failure'],
    ]);
  });

  test('may carry its units in the cells, and count time from the start of a run', async () => {
    const content = 't,latency,success\n1.5,250ms,1\n2.25,1.5 s,0\n';
    expect(await read(content, { timeUnit: 's', name: 'db' })).toEqual([
      ['db', 1500 - T0, 250, 'success'],
      ['db', 2250 - T0, 1500, 'failure'],
    ]);
  });

  test('has its dates and decimals settled by flag where the file does not', async () => {
    const content = `${HEADER}\n04/03/2025 13:05:09.250,a,"1,234",200\n`;
    expect(await read(content, { dateOrder: 'dmy', decimal: 'comma' })).toEqual([
      ['a', -10 * 86_400_000, 1.234, 'success'],
    ]);
    expect(await read(content, { dateOrder: 'mdy', decimal: 'point' })).toEqual([
      ['a', 20 * 86_400_000, 1234, 'success'],
    ]);
  });
});

describe('recorded calls', () => {
  // Users keep these lines, so every later release must read them whole.
  const VERSION_1 = `{"v":1,"timestamp":"2025-03-14T13:05:09.250Z","dependency":"a","operation":"GET","duration_ms":12.5,"outcome":"success","status":200}
{"v":1,"timestamp":"2025-03-14T13:05:09.251Z","dependency":"a","duration_ms":400,"outcome":"failure","reason":"timeout-read"}
{"v":1,"timestamp":"2025-03-14T13:05:09.252Z","dependency":"a","duration_ms":3,"outcome":"ignored","status":404}
{"v":1,"timestamp":"2025-03-14T13:05:09.253Z","dependency":"a","duration_ms":4,"outcome":"cancelled","reason":"cancelled"}
{"v":1,"timestamp":"2025-03-14T13:05:09.254Z","dependency":"a","duration_ms":0,"outcome":"refused","reason":"circuit-open","cooldown_ms":30000}
`;

  test('of format version 1 open whole', async () => {
    expect(await read(VERSION_1)).toEqual([12.5, 400, 3, 4, 0].map((ms, index) => ['a', index, ms, OUTCOMES[index]]));
  });

  test('say which cooldown was in force when a call was last refused', async () => {
    const older = VERSION_1.replaceAll('03-14', '03-13').replace('30000', '5000');
    expect((await open(VERSION_1 + older)).traces.get('a').cooldownMs).toBe(30_000);
  });

  test('tell reads from writes and HTTP from the rest, and regroup by operation', async () => {
    const content = VERSION_1.replace('"duration_ms":400', '"operation":"saveCart","duration_ms":400');
    expect((await open(content)).traces.get('a').usage).toEqual({ reads: 1, writes: 1, http: 2, other: 0 });
    const { traces } = await open(content, { dependencyColumn: 'operation' });
    expect([...traces.keys()]).toEqual(['unknown', 'GET', 'saveCart']);
  });

  test('keep names that differ only in case apart', async () => {
    expect([...(await open(VERSION_1.replace('"a"', '"A"'))).traces.keys()]).toEqual(['a', 'A']);
  });

  test('of a later version are refused', async () => {
    await expect(open(VERSION_1.replaceAll('"v":1', '"v":2'))).rejects.toThrow(
      /log:1: it has format version 2.*upgrade/,
    );
  });
});

describe('a log that cannot be used', () => {
  test.each([
    ['is empty', ' \n', /log: the file is empty/],
    ['has only headings', `${HEADER}\n`, /log: it has no calls/],
    ['is cut in its headings', 'timestamp,depend', /no log that Switchgear knows, or it is truncated/],
    [
      'is cut in its only row',
      `${HEADER}\n${ROWS[0].slice(0, 30)}`,
      /no calls; it ends in the middle of a row, on line 2/,
    ],
    ['is cut in its only JSON line', JSONL.slice(0, 30), /or it is truncated/],
    ['has a stray quote', CSV.replace('stock', '"stock'), /log:2: a quote opens here and never closes/],
    ['is prose', 'Dear all,\nthe service was down.\n', /no log that Switchgear knows/],
    ['is XML of something else', '<?xml version="1.0"?>\n<pom a="1, 2, 3">\n', /no log that Switchgear knows/],
    ['is a zip file', 'PK\x03\x04\x14\0', /this is a zip file.*unpack/],
    ['is zstd', Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 4, 0]), /this is a zstd file/],
    ['is a damaged gzip file', gzipSync(CSV).fill(255, 10, 20), /its gzip data is damaged/],
    ['is a broken JSON array', ARRAY.replace('503', '503 }}'), /log:12: the JSON is broken here/],
    ['nests without end', `${ARRAY.slice(0, -2)},${'['.repeat(1e6)}`, /nests over 100 levels/],
    ['has an endless entry', `${ARRAY.slice(0, -2)},{"a":"${'x'.repeat(33e6)}`, /one entry has over 32000000 char/],
    ['has an entry of endless parts', `${ARRAY.slice(0, -2)},{"a":[${'{},'.repeat(1e6)}`, /over 2000000 parts/],
    ['has a row just over the limit', `${CSV}${ROWS[0]}${' '.repeat(1e6)}\n${ROWS[0]}\n`, /log:5: this row is over/],
    ['has a JSON line just over the limit', `${JSONL}{"a":"${'x'.repeat(1e6)}"}\n`, /log:4: this line is over/],
    ['has no headings', `${ROWS.join('\n')}\n`, /no log that Switchgear knows/],
    [
      'has unknown headings',
      'a,b,c\n1,2,3\n',
      /log:1: no column is known to hold the time; give --time-column one of 'a', 'b', 'c'/,
    ],
    [
      'has two durations',
      't,latency_ms,elapsed_ms,status\n',
      /'latency_ms' or 'elapsed_ms'; choose one with --duration-column/,
    ],
    ['names no unit', CSV.replace('_ms', ''), /log:2: the column 'duration' names no unit; add --duration-unit/],
    ['has an ambiguous date', withCell(0, '01/02/2025 10:00:00'), /log:2: .*add --date-order dmy/],
    ['may begin its dates with the year', withCell(0, '25-03-14 10:00:00'), /add --date-order dmy, mdy or ymd/],
    [
      'hides a short outage',
      withCell(3, ...Array(5000).fill(200), ...Array(20).fill('')),
      /the status '' is unknown.*20 rows/,
    ],
    ['has an ambiguous number', withCell(2, '12', '1,234'), /log:3: '1,234' could be 1234 or 1.234; add --decimal/],
    ['has lost its seconds', withCell(0, '2025-03-14 13:05'), /has no seconds/],
    ['has rounded times', withCell(0, '1.74196E+12'), /has lost its last digits/],
    ['has times that are no epoch', withCell(0, '12.5'), /add --time-unit/],
    [
      'hides a kind of call',
      withCell(3, ...Array(20).fill(200), ...Array(5).fill('RESET')),
      /log:22: the status 'RESET' is unknown; add --failure/,
    ],
    ['has an endless row', `${CSV}"${'x'.repeat(3e6)}`, /log:5: this row is over 1000000 characters/],
    ['has an endless JSON line', `${JSONL}${'x'.repeat(2e6)}`, /log:4: this line is over 1000000 characters/],
    ['has too many dependencies', withCell(1, ...Array(1001).keys()), /over 1000 dependencies; .*--name/],
  ])('%s', async (_, content, message) => {
    await expect(open(content)).rejects.toThrow(message);
  });

  test('is missing, or a folder', async () => {
    await expect(readLogs([`${scratchFolder()}/none`])).rejects.toThrow("none: can't be read: there is no such file");
    await expect(readLogs([scratchFolder()])).rejects.toThrow('it is a folder');
  });
});

describe('what would split up or double the calls', () => {
  const rows = (name) =>
    `timestamp,${name},duration_ms,status\n2025-03-14T09:00:00.1Z,10.0.0.1:80,5,200\n2025-03-14T09:00:00.2Z,10.0.0.2:80,5,200\n`;

  test('a file beside its own gzip is refused', async () => {
    const paths = [scratchFile('a.csv', rows('upstream')), scratchFile('a.csv.gz', gzipSync(rows('upstream')))];
    await expect(readLogs(paths)).rejects.toThrow(/a.csv.gz: it starts with the same calls as \S+a.csv; give only one/);
  });

  test('dependencies that are only addresses get a warning', async () => {
    const { warnings } = await readLogs([scratchFile('a.csv', rows('upstream'))]);
    expect(warnings).toEqual([expect.stringMatching(/2 dependencies are known only by address.*--name/)]);
  });

  test.each(['xff', 'user_agent'])('grouping by %s is refused', async (dependencyColumn) => {
    await expect(readLogs([scratchFile('a.csv', rows(dependencyColumn))], { dependencyColumn })).rejects.toThrow(
      "holds clients'",
    );
  });
});
