import { expect, test } from 'vitest';
import { logOf } from '../../../test/support/log-samples.ts';
import { iso, lines, open, T0 } from '../../../test/support/logs.ts';
import { scratchFile } from '../../../test/support/scratch.ts';
import { readLogs } from './read-logs.ts';

const CALLS = [{}, { status: 404 }, { status: 503 }];
const [CSV, ENVOY] = [logOf('CSV', ...CALLS), logOf('Envoy', ...CALLS)];
const warningsOf = async (content, options) => (await open(content, options)).warnings;

test.each([
  [
    CSV,
    { failure: ['5xx'] },
    "--failure '5xx' has no effect: no call has that status; the log has statuses such as '200'",
  ],
  [ENVOY, { success: ['404', '418'] }, "--success '418' has no effect: no call has"],
  [CSV, { failure: ['503'] }, "--failure '503' has no effect: that status is a failure already"],
  [ENVOY, { success: ['200'] }, 'that status is a success already'],
  [CSV, { success: ['404'], failure: ['404'] }, "--failure '404' has no effect, since --success names it too"],
  [CSV, { durationUnit: 'ms' }, '--duration-unit has no effect: the log is read the same without it'],
  [CSV, { timeUnit: 's' }, '--time-unit has no effect'],
  [CSV, { timeMarks: 'start' }, '--time-marks has no effect'],
  [CSV, { dateOrder: 'mdy' }, '--date-order has no effect'],
  [CSV, { decimal: 'comma' }, '--decimal has no effect'],
  [CSV, { statusColumn: 'status' }, '--status-column has no effect'],
  [CSV, { dependencyColumn: 'dependency' }, '--dependency-column has no effect'],
  [CSV, { instanceColumn: 'none' }, '--instance-column has no effect'],
  [CSV, { skipUnreadable: true }, '--skip-unreadable has no effect'],
  [ENVOY, { dependencyColumn: 'authority' }, '--dependency-column has no effect'],
  [ENVOY, { durationUnit: 's' }, '--duration-unit has no effect on Envoy, where the format settles that'],
  [logOf('Apache', {}), { durationUnit: 'ms' }, '--duration-unit has no effect on Apache'],
  [logOf('JMeter CSV', {}), { durationColumn: 'elapsed' }, '--duration-column has no effect'],
])('a flag that changes nothing gets a warning: %#', async (content, options, warning) => {
  expect(await warningsOf(content, options)).toEqual([expect.stringContaining(warning)]);
});

test.each([
  [CSV, { failure: ['404'], durationUnit: 's', timeMarks: 'end', operationColumn: 'none' }],
  [ENVOY, { success: ['503'], dependencyColumn: 'method', operationColumn: 'none' }],
  [CSV.replace('dependency', 'service'), { dependencyColumn: 'service' }],
  [CSV.replace('_ms', ''), { durationUnit: 'ms' }],
  [logOf('Envoy JSON', {}), { durationColumn: 'duration', durationUnit: 'ms', name: 'a' }],
  [logOf('CSV', ...Array(2050).fill({}), { took: '"1,234"' }), { decimal: 'point' }],
  [lines('t,dependency,duration_ms,status', `${iso()},a,5,200`, `${T0},a,5,DONE`), { success: ['done'] }],
])('a flag that changes something gets none: %#', async (content, options) => {
  expect(await warningsOf(content, options)).toEqual([]);
});

test('a flag need only matter in one of the files', async () => {
  const paths = [scratchFile('a', CSV.replace('_ms', '')), scratchFile('b', logOf('Envoy', {}))];
  expect((await readLogs(paths, { durationUnit: 'ms', failure: ['404'] })).warnings).toEqual([]);
});
