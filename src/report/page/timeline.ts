import uPlot from 'uplot';
import { showTime } from '../../tuner/base/format.ts';
import { type ChartTimeline, showMoment } from '../chart-data.ts';
import { AXIS_WIDTH, axis, colour, durationAxis, plot, showAmount, write } from './plot.ts';
import { zoomTogether } from './zoom.ts';

type Options = Omit<uPlot.Options, 'width'>;

const LANE_HEIGHT = 34;
const TIME_AXIS_HEIGHT = 38;
/** The gaps that a time axis may have between its labels. */
const TICKS_MS = [
  ...[1, 60].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12].map((hours) => hours * 3600),
  ...[1, 2, 7, 14, 30, 90, 365, 3650, 36_500].map((days) => days * 86_400),
].map((seconds) => seconds * 1000);

/** Draws traffic, latency and the open breakers over the same times, wherever the area has a place for them. */
export function drawTimeline(area: HTMLElement, timeline: ChartTimeline): void {
  const { startMs, endMs, stepMs, callsPerSecond, failuresPerSecond, p50Ms, p99Ms, incident, notRebuilt } = timeline;
  const stepStartMs = (step: number): number => startMs + step * stepMs;
  const times = incident.map((_, step) => (stepStartMs(step) + Math.min(endMs, stepStartMs(step + 1))) / 2);
  const shade = (chart: uPlot, shares: readonly number[], key: string): void =>
    fill(chart, timeline, shares, chart.bbox.top, chart.bbox.height, colour(key));

  const draw = (
    name: string,
    options: () => Options,
    columns: readonly (readonly (number | null)[])[],
    describe: (step: number) => string,
  ): uPlot[] => {
    const place = area.querySelector<HTMLElement>(`[data-chart="${name}"]`);
    if (place === null) return [];
    // The traffic is counted even where no call was rebuilt.
    const unknown = name === 'traffic' ? [] : notRebuilt;
    const drawClear = (chart: uPlot): void => {
      shade(chart, unknown, 'rule');
      shade(chart, incident, 'incident');
    };
    const shared = {
      cursor: { y: false, drag: { setScale: false }, points: { show: false }, bind: { dblclick: () => null } },
      padding: [8, 32, 0, 0],
      plugins: [{ hooks: { drawClear } }],
    } satisfies Partial<Options>;
    return [
      plot(
        place,
        { ...shared, ...options() },
        [times, ...columns],
        (step) => `${showMoment(stepStartMs(step))}: ${unknown[step] ? 'not rebuilt' : describe(step)}`,
      ),
    ];
  };
  const charts = [
    ...draw(
      'traffic',
      () => traffic(timeline),
      [callsPerSecond, failuresPerSecond],
      (step) => `${callsPerSecond[step]} calls/s, ${failuresPerSecond[step]} failing`,
    ),
    ...draw(
      'speed',
      () => speed(timeline),
      [p50Ms, p99Ms],
      (step) => {
        const [p50, p99] = [p50Ms[step], p99Ms[step]];
        return p50 && p99 ? `p50 ${showTime(p50)}, p99 ${showTime(p99)}` : 'no call was sent';
      },
    ),
    ...draw(
      'open',
      () => lanes(timeline),
      [incident],
      (step) => {
        const labels = timeline.open.filter(({ shares }) => shares[step]).map(({ label }) => label);
        return labels.length === 0 ? 'all closed' : `${labels.join(', ')} open`;
      },
    ),
  ];
  zoomTogether(area, charts, timeline);
}

function traffic({ callsPerSecond }: ChartTimeline): Options {
  return {
    height: 125 + TIME_AXIS_HEIGHT,
    scales: { x: { time: false }, y: { range: [0, Math.max(...callsPerSecond) * 1.05] } },
    axes: [timeAxis(), axis({ size: AXIS_WIDTH, space: 24, values: (_, all) => all.map(showAmount) })],
    series: [{}, line('calls'), { ...line('failures'), fill: () => colour('failures', 0.3) }],
  };
}

function speed({ p50Ms, p99Ms }: ChartTimeline): Options {
  const decades = [...p50Ms, ...p99Ms].filter((ms) => ms !== null).map(Math.log10);
  const range: [number, number] = [10 ** Math.floor(Math.min(...decades)), 10 ** Math.max(...decades) * 2];
  // A step between two empty ones has no line, so it needs a dot.
  const alone = p50Ms.flatMap((ms, step) => (ms && !p50Ms[step - 1] && !p50Ms[step + 1] ? [step] : []));
  const dotted = (key: string): uPlot.Series => ({
    ...line(key),
    points: { show: false, filter: () => alone, size: 4, fill: () => colour(key) },
  });
  return {
    height: 125 + TIME_AXIS_HEIGHT,
    scales: { x: { time: false }, y: { distr: 3, range } },
    axes: [timeAxis(), durationAxis({ size: AXIS_WIDTH })],
    series: [{}, dotted('calls'), dotted('slow')],
  };
}

function lanes(timeline: ChartTimeline): Options {
  const { open } = timeline;
  const drawLanes = (chart: uPlot): void => {
    const height = chart.bbox.height / open.length;
    for (const [lane, { key, label, shares }] of open.entries()) {
      const top = chart.bbox.top + lane * height;
      fill(chart, timeline, shares, top + height * 0.5, height * 0.4, colour(key));
      write(
        chart,
        shares.some(Boolean) ? label : `${label}: never open`,
        chart.bbox.left,
        top + height * 0.27,
        colour(key),
      );
    }
  };
  return {
    height: 8 + LANE_HEIGHT * open.length + TIME_AXIS_HEIGHT,
    scales: { x: { time: false }, y: { range: [0, open.length] } },
    axes: [timeAxis(), axis({ size: AXIS_WIDTH, space: 1, incrs: [1], values: () => [] })],
    series: [{}, { paths: () => null, points: { show: false } }],
    hooks: { draw: [drawLanes] },
  };
}

function line(key: string): uPlot.Series {
  return { stroke: () => colour(key), width: 1.25, points: { show: false } };
}

/** Each label has the time of day, and the first of each day has the date under it. */
function timeAxis(): uPlot.Axis {
  const values = (_: uPlot, ticks: number[]): string[] =>
    ticks
      .map((ms) => showMoment(ms).split(' '))
      .map(([date, time], index, all) => (date === all[index - 1]?.[0] ? `${time}` : `${time}\n${date}`));
  return axis({ size: TIME_AXIS_HEIGHT, space: 76, incrs: TICKS_MS, values, lineGap: 1.25 });
}

/** Fills each run of steps that have a share, between two heights. */
function fill(
  chart: uPlot,
  { startMs, stepMs }: ChartTimeline,
  shares: readonly number[],
  top: number,
  height: number,
  paint: string,
): void {
  const { ctx, bbox } = chart;
  const at = (step: number): number => chart.valToPos(startMs + step * stepMs, 'x', true);
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.beginPath();
  for (const [step, share] of shares.entries()) {
    if (share === 0) continue;
    // Draw a partly filled step against its fuller neighbour, so that one period shows as one bar.
    const from = (shares[step + 1] ?? 0) > (shares[step - 1] ?? 0) ? step + 1 - share : step;
    ctx.rect(at(from), top, Math.max(at(from + share) - at(from), 1.5 * uPlot.pxRatio), height);
  }
  ctx.fillStyle = paint;
  ctx.fill();
  ctx.restore();
}
