import uPlot from 'uplot';

const COLOURS: Readonly<Record<string, string>> = {
  recommended: '#0b7a5a',
  probeEarly: '#2f80c9',
  withoutProbeEarly: '#2f80c9',
  current: '#8a4fb5',
  defaults: '#c9760a',
  noBreaker: '#57606a',
  slow: '#c9760a',
  calls: '#2f5d9e',
  failures: '#cf2e3a',
};

/** The colour of a candidate or a series, with an opacity from 0 to 1. */
export function colour(key: string, opacity = 1): string {
  const alpha = Math.round(opacity * 255).toString(16);
  return `${COLOURS[key] ?? '#000000'}${alpha.padStart(2, '0')}`;
}

/** An axis in the report's style. */
export function axis(options: uPlot.Axis): uPlot.Axis {
  const line = { stroke: '#e6e9ed', width: 1 };
  return {
    stroke: '#57606a',
    font: '12px sans-serif',
    labelFont: '12px sans-serif',
    grid: line,
    ticks: line,
    ...options,
  };
}

/** A duration in its handiest unit. */
export function showMs(ms: number | null): string {
  if (ms === null) return '';
  return ms < 1000 ? `${Number(ms.toPrecision(3))} ms` : `${Number((ms / 1000).toPrecision(3))} s`;
}

/** A logarithmic axis of durations, labelled at each power of ten. */
export function durationAxis(options: uPlot.Axis): uPlot.Axis {
  const splits = (_: uPlot, __: number, min: number, max: number): number[] =>
    Array.from({ length: 12 }, (_, index) => 10 ** (index - 2)).filter((ms) => ms >= min && ms <= max);
  return axis({ splits, filter: (_, all) => all, values: (_, all) => all.map(showMs), ...options });
}

/** Writes text on a chart, at a place in its canvas's pixels. */
export function write({ ctx }: uPlot, text: string, x: number, y: number, fill: string, align: CanvasTextAlign): void {
  ctx.save();
  Object.assign(ctx, { font: `${12 * devicePixelRatio}px sans-serif`, textAlign: align, textBaseline: 'middle' });
  Object.assign(ctx, { fillStyle: fill, strokeStyle: '#fff', lineWidth: 4 * devicePixelRatio, lineJoin: 'round' });
  ctx.strokeText(text, x, y);
  ctx.fillText(text, x, y);
  ctx.restore();
}

/** Draws a dashed line between two places in a canvas's pixels. */
export function dash({ ctx }: uPlot, from: [number, number], to: [number, number], stroke: string): void {
  ctx.save();
  Object.assign(ctx, { strokeStyle: stroke, lineWidth: 1.5 * devicePixelRatio });
  ctx.setLineDash([5 * devicePixelRatio, 4 * devicePixelRatio]);
  ctx.beginPath();
  ctx.moveTo(...from);
  ctx.lineTo(...to);
  ctx.stroke();
  ctx.restore();
}

/** Draws a chart as wide as its place, and keeps it so. */
export function plot(
  place: HTMLElement,
  options: Omit<uPlot.Options, 'width'>,
  data: readonly (readonly (number | null)[])[],
): void {
  const chart = new uPlot({ ...options, width: place.clientWidth }, data as uPlot.AlignedData, place);
  addEventListener('resize', () => chart.setSize({ width: place.clientWidth, height: options.height }));
}
