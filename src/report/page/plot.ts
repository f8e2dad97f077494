import uPlot from 'uplot';
import { showTime } from '../../tuner/base/format.ts';

const FONT_PX = 12;
/** The width of the vertical axis. It is the same in each chart, so that their times line up. */
export const AXIS_WIDTH = 54;

const redraws: (() => void)[] = [];

/** A colour of the style sheet in the present theme, with an opacity from 0 to 1. */
export function colour(key: string, opacity = 1): string {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(`--${key}`).trim();
  return `${hex}${Math.round(opacity * 255)
    .toString(16)
    .padStart(2, '0')}`;
}

/** An axis in the report's style. */
export function axis(options: uPlot.Axis): uPlot.Axis {
  const line = { stroke: () => colour('rule'), width: 1 };
  const font = `${FONT_PX}px sans-serif`;
  return {
    stroke: () => colour('faint'),
    font,
    labelFont: font,
    grid: line,
    ticks: { ...line, size: 4 },
    gap: 3,
    ...options,
  };
}

/** A number short enough for an axis. */
export function showAmount(amount: number): string {
  return amount.toLocaleString('en-US', { notation: 'compact', maximumSignificantDigits: 3 });
}

/** A logarithmic axis, labelled at as many round numbers as have room. */
export function logAxis(show: (value: number) => string, most: number, options: uPlot.Axis): uPlot.Axis {
  const splits = (_: uPlot, __: number, min: number, max: number): number[] => {
    const round = (factors: number[], stride = 1): number[] =>
      Array.from({ length: 16 }, (_, index) => 10 ** (index * stride - 2))
        .flatMap((power) => factors.map((factor) => factor * power))
        .filter((value) => value >= min && value <= max);
    return [round([1, 2, 5]), round([1]), round([1], 2)].find(({ length }) => length <= most) ?? round([1], 4);
  };
  return axis({ splits, filter: (_, all) => all, values: (_, all) => all.map(show), ...options });
}

/** A logarithmic axis of durations. */
export function durationAxis(options: uPlot.Axis): uPlot.Axis {
  return logAxis(showTime, 6, options);
}

/** Writes text beside a place in a canvas's pixels: to its left, or to its right where there is no room. */
export function write({ ctx, bbox }: uPlot, text: string, x: number, y: number, fill: string): void {
  const gap = 4 * uPlot.pxRatio;
  ctx.save();
  Object.assign(ctx, { font: `${FONT_PX * uPlot.pxRatio}px sans-serif`, textAlign: 'left', textBaseline: 'middle' });
  Object.assign(ctx, { fillStyle: fill, strokeStyle: colour('paper'), lineWidth: gap, lineJoin: 'round' });
  const { width } = ctx.measureText(text);
  const left = x - gap - width < bbox.left ? x + gap : x - gap - width;
  ctx.strokeText(text, left, y);
  ctx.fillText(text, left, y);
  ctx.restore();
}

/**
 * Draws a chart as wide as its place, and keeps it so. `describe` gives the words for the point under the pointer or the
 * finger.
 */
export function plot(
  place: HTMLElement,
  options: Omit<uPlot.Options, 'width'>,
  data: readonly (readonly (number | null)[])[],
  describe: (index: number) => string,
): uPlot {
  const readout = Object.assign(document.createElement('p'), { className: 'readout' });
  const setCursor = ({ cursor: { idx } }: uPlot): void => {
    readout.textContent = typeof idx === 'number' ? describe(idx) : '';
  };
  place.replaceChildren(readout);
  const plugins = [...(options.plugins ?? []), { hooks: { setCursor } }];
  const chart = new uPlot(
    { ...options, plugins, legend: { show: false }, width: place.clientWidth },
    data as uPlot.AlignedData,
    place,
  );
  const redraw = (): void => chart.batch(() => chart.setSize({ width: place.clientWidth, height: options.height }));
  new ResizeObserver(() => chart.width !== place.clientWidth && redraw()).observe(place);
  redraws.push(redraw);
  return chart;
}

/** Draws every chart again at once, after a change of theme or width. */
export function redrawAll(): void {
  for (const redraw of redraws) redraw();
}
