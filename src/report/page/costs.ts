import type uPlot from 'uplot';
import type { ChartData } from '../chart-data.ts';
import { axis, colour, dash, plot, write } from './plot.ts';

const LINE_HEIGHT = 15;

/**
 * Plots each candidate's good calls lost against its doomed calls sent. Points on the dashed line score the same as the
 * recommendation.
 */
export function drawCosts(place: HTMLElement, { candidates, goodCallWeight }: ChartData): void {
  const maxSent = Math.max(5, ...candidates.map(({ doomedCallsSent }) => doomedCallsSent)) * 1.1;
  const maxLost = Math.max(5, ...candidates.map(({ goodCallsLost }) => goodCallsLost)) * 1.15;

  const draw = (chart: uPlot): void => {
    const { ctx, bbox } = chart;
    const at = (sent: number, lost: number): [number, number] => [
      chart.valToPos(sent, 'x', true),
      chart.valToPos(lost, 'y', true),
    ];
    const score = (candidates[0]?.goodCallsLost ?? 0) * goodCallWeight + (candidates[0]?.doomedCallsSent ?? 0);
    const [top, right] = [Math.min(maxLost, score / goodCallWeight), Math.min(maxSent, score)];
    dash(
      chart,
      at(score - top * goodCallWeight, top),
      at(right, (score - right) / goodCallWeight),
      colour('recommended', 0.5),
    );

    const taken = candidates.map(({ doomedCallsSent, goodCallsLost }) => at(doomedCallsSent, goodCallsLost));
    for (const { key, label, goodCallsLost, doomedCallsSent } of candidates) {
      const [x, y] = at(doomedCallsSent, goodCallsLost);
      ctx.save();
      ctx.fillStyle = colour(key);
      ctx.beginPath();
      ctx.arc(x, y, 5 * devicePixelRatio, 0, 2 * Math.PI);
      ctx.fill();
      ctx.restore();

      // Candidates often lie close, so a label moves towards the middle until it is clear of other points and labels.
      const side = x > bbox.left + bbox.width * 0.6 ? -1 : 1;
      const step = (y > bbox.top + bbox.height / 2 ? -1 : 1) * LINE_HEIGHT * devicePixelRatio;
      const widthPx = label.length * 7 * devicePixelRatio;
      let labelY = y;
      const covers = ([otherX, otherY]: [number, number]): boolean =>
        Math.abs(otherX - x - (side * widthPx) / 2) < widthPx / 2 - 1 && Math.abs(otherY - labelY) < Math.abs(step) - 1;
      while (taken.some(covers)) labelY += step;
      for (const share of [0.1, 0.5, 1]) taken.push([x + side * widthPx * share, labelY]);
      if (labelY !== y) dash(chart, [x, y], [x + side * 7 * devicePixelRatio, labelY], colour(key, 0.6));
      write(chart, label, x + side * 9 * devicePixelRatio, labelY, colour(key), side < 0 ? 'right' : 'left');
    }
  };

  const wholes = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9].flatMap((power) => [power, power * 2, power * 5]);
  plot(
    place,
    {
      height: 286,
      cursor: { show: false },
      legend: { show: false },
      scales: { x: { time: false, range: [0, maxSent] }, y: { range: [0, maxLost] } },
      axes: [
        axis({ label: 'doomed calls sent', size: 30, space: 70, incrs: wholes }),
        axis({ label: 'good calls lost', size: 70, incrs: wholes }),
      ],
      series: [{}, { paths: () => null, points: { show: false } }],
      hooks: { draw: [draw] },
    },
    [
      [0, maxSent],
      [0, maxLost],
    ],
  );
}
