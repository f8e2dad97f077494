import { expect, test } from 'vitest';
import { Counters } from '../runtime/telemetry/stats.ts';
import { areCurrent, RateGauge } from './rates.ts';

const after = (calls) => ({ ...new Counters().read(), calls });

test('rates cover about the last ten seconds, however often someone looks', () => {
  const gauge = new RateGauge(after(0), 0);
  let rates;
  for (let ms = 10; ms <= 60_000; ms += 10) rates = gauge.read(after(Math.max(0, ms - 45_000) / 10), ms);
  expect(rates).toMatchObject({ calls: 100, failures: 0, overMs: 10_000 });
});

test('the first look in an hour is an average and says so, and one a second later is current', () => {
  const gauge = new RateGauge(after(0), 0);
  const looks = [gauge.read(after(3600), 3_600_000), gauge.read(after(3650), 3_601_000)];
  expect(looks.map((rates) => [rates.calls, areCurrent(rates)])).toEqual([
    [1, false],
    [50, true],
  ]);
});

test('a look with no time passed gives no rate', () => {
  const rates = new RateGauge(after(0), 5).read(after(3), 5);
  expect([rates.calls, areCurrent(rates)]).toEqual([0, false]);
});
