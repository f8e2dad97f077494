import uPlot from 'uplot';
import { showCount, showTime } from '../../tuner/base/format.ts';
import type { ChartLatency } from '../chart-data.ts';
import { AXIS_WIDTH, colour, durationAxis, logAxis, plot, showAmount, write } from './plot.ts';

/** The bottom of the logarithmic axis. It is below 1, so that a bin with a single call is visible. */
const FLOOR = 0.6;
const LABEL_HEIGHT = 16;

/** Draws how many calls took how long, with the timeouts over them. */
export function drawLatency(area: HTMLElement, { fromMs, good, failed, marks }: ChartLatency): void {
  // Each mark's label has a row of its own above the plot, where it covers neither the bars nor another line.
  const labelsHeight = marks.length * LABEL_HEIGHT + 6;
  const drawMarks = (chart: uPlot): void => {
    const { ctx, bbox } = chart;
    const placed = marks
      .toSorted((a, b) => b.ms - a.ms)
      .map((mark, row) => ({
        ...mark,
        x: chart.valToPos(mark.ms, 'x', true),
        y: (row + 0.5) * LABEL_HEIGHT * uPlot.pxRatio,
      }));
    ctx.save();
    ctx.setLineDash([5 * uPlot.pxRatio, 4 * uPlot.pxRatio]);
    for (const { key, x, y } of placed) {
      Object.assign(ctx, { strokeStyle: colour(key), lineWidth: 1.5 * uPlot.pxRatio });
      ctx.stroke(new Path2D(`M${x} ${y}V${bbox.top + bbox.height}`));
    }
    ctx.restore();
    for (const { key, label, x, y } of placed) write(chart, label, x, y, colour(key));
  };
  const bars = (key: string): uPlot.Series => ({
    stroke: () => colour(key),
    fill: () => colour(key, 0.25),
    paths: uPlot.paths.stepped?.({ align: 1 }),
    points: { show: false },
  });

  plot(
    area.querySelector('[data-chart]') as HTMLElement,
    {
      height: 210 + labelsHeight,
      padding: [labelsHeight, 24, 0, 0],
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      scales: {
        x: { time: false, distr: 3, range: [fromMs[0] ?? 1, fromMs.at(-1) ?? 10] },
        y: { distr: 3, range: [FLOOR, Math.max(10, ...good, ...failed) * 1.5] },
      },
      axes: [durationAxis({ size: 26 }), logAxis(showAmount, 8, { size: AXIS_WIDTH })],
      series: [{}, bars('calls'), bars('failures')],
      hooks: { draw: [drawMarks] },
    },
    [fromMs, ...[good, failed].map((column) => column.map((count) => count || FLOOR / 2))],
    (bin) =>
      `From ${showTime(fromMs[bin] ?? 0)}: ${showCount(good[bin] ?? 0, 'good call')}, ${showCount(failed[bin] ?? 0, 'failure')}`,
  );
}
