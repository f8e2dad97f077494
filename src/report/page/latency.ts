import uPlot from 'uplot';
import type { ChartLatency } from '../chart-data.ts';
import { axis, colour, dash, durationAxis, plot, showMs, write } from './plot.ts';

/** The bottom of the logarithmic axis. It is below 1, so that a bin with a single call is visible. */
const FLOOR = 0.5;

/** Draws how many calls took how long, with the timeouts over them. */
export function drawLatency(place: HTMLElement, { fromMs, good, failed, marks }: ChartLatency): void {
  const drawMarks = (chart: uPlot): void => {
    const { left, top, width, height } = chart.bbox;
    const at = (ms: number): number => chart.valToPos(ms, 'x', true);
    for (const { key, ms } of marks) dash(chart, [at(ms), top], [at(ms), top + height], colour(key));
    for (const [row, { key, label, ms }] of marks.entries()) {
      const side = at(ms) > left + width * 0.75 ? -1 : 1;
      const y = top + (8 + row * 16) * devicePixelRatio;
      write(chart, label, at(ms) + side * 5 * devicePixelRatio, y, colour(key), side < 0 ? 'right' : 'left');
    }
  };
  const bars = (label: string, key: string): uPlot.Series => ({
    label,
    stroke: colour(key),
    fill: colour(key, 0.25),
    paths: uPlot.paths.stepped?.({ align: 1 }),
    points: { show: false },
    value: (_, count) => (count === null ? '' : Math.floor(count).toLocaleString('en-US')),
  });
  const counts = (_: uPlot, __: number, ___: number, max: number): number[] =>
    Array.from({ length: Math.floor(Math.log10(max)) + 1 }, (_, power) => 10 ** power);

  plot(
    place,
    {
      height: 260,
      cursor: { y: false, drag: { x: false } },
      scales: {
        x: { time: false, distr: 3, range: [fromMs[0] ?? 1, fromMs.at(-1) ?? 10] },
        y: { distr: 3, range: [FLOOR, Math.max(10, ...good, ...failed) * 3] },
      },
      axes: [durationAxis({ size: 30 }), axis({ label: 'calls', size: 70, splits: counts, filter: (_, all) => all })],
      series: [{ label: 'from', value: (_, ms) => showMs(ms) }, bars('good', 'calls'), bars('failed', 'failures')],
      hooks: { draw: [drawMarks] },
    },
    [fromMs, ...[good, failed].map((column) => column.map((count) => count || FLOOR))],
  );
}
