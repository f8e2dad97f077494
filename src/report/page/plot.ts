import uPlot from 'uplot';
import { showTime } from '../../tuner/base/format.ts';

const FONT_PX = 12;
/** The width of the vertical axis. It is the same in each chart, so that their times line up. */
export const AXIS_WIDTH = 54;
const LABEL_WIDTH = 54;

const charts: uPlot[] = [];
// Every chart is as wide as the page's one column. To measure each would lay the page out again for each.
const column = document.querySelector('main') as HTMLElement;
let width = column.clientWidth;
new ResizeObserver(() => width !== column.clientWidth && redrawAll()).observe(column);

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
  const splits = (_: uPlot, axisIndex: number, min: number, max: number): number[] => {
    // Along the bottom, no label may touch the one before.
    const pxPerDecade = (width - AXIS_WIDTH) / Math.log10(max / min);
    const isClear = (value: number, index: number, all: number[]): boolean =>
      axisIndex > 0 || index === 0 || Math.log10(value / (all[index - 1] as number)) * pxPerDecade >= LABEL_WIDTH;
    const round = (factors: number[], stride = 1): number[] =>
      Array.from({ length: 16 }, (_, index) => 10 ** (index * stride - 2))
        .flatMap((power) => factors.map((factor) => factor * power))
        .filter((value) => value >= min && value <= max);
    const choices = [round([1, 2, 5]), round([1, 3]), round([1]), round([1], 2)];
    return choices.find((values) => values.length <= most && values.every(isClear)) ?? round([1], 4);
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
  const before = x - gap - ctx.measureText(text).width;
  const left = before < bbox.left ? x + gap : before;
  ctx.strokeText(text, left, y);
  ctx.fillText(text, left, y);
  ctx.restore();
}

/**
 * Draws a chart as wide as the page, and keeps it so. `describe` gives the words for the point under the pointer or the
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
  // A PDF reader blurs text that is on a transparent canvas.
  const drawClear = ({ ctx }: uPlot): void => {
    ctx.save();
    ctx.fillStyle = colour('paper');
    ctx.fillRect(0, 0, ctx.canvas.width, ctx.canvas.height);
    ctx.restore();
  };
  const plugins = [{ hooks: { setCursor, drawClear } }, ...(options.plugins ?? [])];
  const chart = new uPlot({ ...options, plugins, legend: { show: false }, width }, data as uPlot.AlignedData, place);
  charts.push(chart);
  return chart;
}

/** Draws every chart again at once, after a change of theme or width. */
export function redrawAll(): void {
  width = column.clientWidth;
  for (const chart of charts) chart.batch(() => chart.setSize({ width, height: chart.height }));
}
