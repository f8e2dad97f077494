import uPlot from 'uplot';
import type { ChartTimeline } from '../chart-data.ts';
import { axis, colour, durationAxis, plot, showMs } from './plot.ts';

/** The same in each chart, so that their times line up. */
const LABELS_WIDTH = 150;
const LANE_HEIGHT = 24;

/** Draws traffic, latency and the open breakers over one axis of time. */
export function drawTimeline(place: (name: string) => HTMLElement, timeline: ChartTimeline, id: string): void {
  const { startMs, stepMs, calls, failures, p50Ms, p99Ms, incident, open } = timeline;
  const seconds = (step: number): number => (startMs + step * stepMs) / 1000;
  const times = calls.map((_, step) => seconds(step + 0.5));

  /** Fills each run of steps that have a share, between two heights. */
  const fill = (chart: uPlot, shares: readonly number[], top: number, height: number, paint: string): void => {
    const { ctx, bbox } = chart;
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    ctx.beginPath();
    for (const [step, share] of shares.entries()) {
      if (share === 0) continue;
      // Draw a partly filled step against its fuller neighbour, so that one period shows as one bar.
      const from = (shares[step + 1] ?? 0) > (shares[step - 1] ?? 0) ? step + 1 - share : step;
      const [left, right] = [from, from + share].map((each) => chart.valToPos(seconds(each), 'x', true)) as [
        number,
        number,
      ];
      ctx.rect(left, top, Math.max(right - left, 1.5 * devicePixelRatio), height);
    }
    ctx.fillStyle = paint;
    ctx.fill();
    ctx.restore();
  };

  const shared = {
    tzDate: (time: number) => uPlot.tzDate(new Date(time * 1000), 'Etc/UTC'),
    cursor: { sync: { key: id }, y: false },
    padding: [8, 24, 0, 0],
    plugins: [
      {
        hooks: {
          drawClear: (chart) => fill(chart, incident, chart.bbox.top, chart.bbox.height, colour('failures', 0.13)),
        },
      },
    ],
  } satisfies Partial<uPlot.Options>;
  const time: uPlot.Series = {
    label: 'time',
    value: (_, at) => (at ? `${new Date(at * 1000).toISOString().slice(0, 19)}Z` : ''),
  };
  const line = (label: string, key: string, value: (amount: number) => string): uPlot.Series => ({
    label,
    stroke: colour(key),
    width: 1.25,
    points: { show: false },
    value: (_, amount) => (amount === null ? '' : value(amount)),
  });
  const unlabelled = axis({ size: 4, values: () => [], ticks: { show: false } });
  const perSecond = (count: number): number => (count * 1000) / stepMs;
  const rate = (amount: number): string => String(Number(amount.toPrecision(3)));

  plot(
    place('traffic'),
    {
      ...shared,
      height: 140,
      scales: { y: { range: (_, __, max) => [0, max * 1.05 || 1] } },
      axes: [unlabelled, axis({ size: LABELS_WIDTH, values: (_, all) => all.map((each) => `${rate(each)} calls/s`) })],
      series: [
        time,
        line('calls/s', 'calls', rate),
        { ...line('failures/s', 'failures', rate), fill: colour('failures', 0.3) },
      ],
    },
    [times, calls.map(perSecond), failures.map(perSecond)],
  );

  const latencies = [...p50Ms, ...p99Ms].filter((ms) => ms !== null);
  const decades = latencies.length === 0 ? [0] : latencies.map(Math.log10);
  const range: [number, number] = [
    10 ** Math.floor(Math.min(...decades)),
    10 ** (Math.floor(Math.max(...decades)) + 1),
  ];
  plot(
    place('speed'),
    {
      ...shared,
      height: 130,
      scales: { y: { distr: 3, range } },
      axes: [unlabelled, durationAxis({ size: LABELS_WIDTH })],
      series: [time, { ...line('p50', 'calls', showMs), points: {} }, { ...line('p99', 'slow', showMs), points: {} }],
    },
    [times, p50Ms, p99Ms],
  );

  const drawLanes = (chart: uPlot): void => {
    const height = chart.bbox.height / open.length;
    for (const [lane, { key, shares }] of open.entries()) {
      fill(chart, shares, chart.bbox.top + (lane + 0.2) * height, height * 0.6, colour(key));
    }
  };
  const lanes = axis({
    size: LABELS_WIDTH,
    splits: () => open.map((_, lane) => (lane + 0.5) / open.length),
    values: () => open.map(({ label }) => label).reverse(),
  });
  plot(
    place('open'),
    {
      ...shared,
      height: 58 + LANE_HEIGHT * open.length,
      cursor: { ...shared.cursor, points: { show: false } },
      legend: { show: false },
      scales: { y: { range: [0, 1] } },
      axes: [axis({}), lanes],
      series: [time, { paths: () => null, points: { show: false } }],
      hooks: { draw: [drawLanes] },
    },
    [times, incident],
  );
}
