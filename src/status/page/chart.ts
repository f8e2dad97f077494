import { slowAfterMs } from '../../core/settings.ts';
import { amount, latency, span, sum } from '../figures.ts';
import type { DependencyStatus } from '../status.ts';
import { type Child, element, keyed, placed, withAttributes } from './dom.ts';
import { timeOf } from './times.ts';

/** From the bottom up. Trouble lies on the axis, where even a little of it shows. */
const SERIES = ['failed', 'refused', 'cancelled', 'slow', 'answered'] as const;
type Stack = Record<(typeof SERIES)[number], readonly number[]>;
const HEIGHT = 100;
/** A step with any call is at least this high. */
const THINNEST = 3;
const TICK_MS = 300_000;
/** A time this near either end, as a share of the width, would be cut off or run into "now". */
const MARGINS = { left: 0.05, right: 0.87 };

function shape(name: string, attributes: Record<string, string>): SVGElement {
  return withAttributes(document.createElementNS('http://www.w3.org/2000/svg', name), attributes);
}

/** Stacked bars, one for each step. */
function bars(stack: Stack, peak: number): SVGElement {
  const steps = stack.answered.length;
  const tops = Array<number>(steps).fill(HEIGHT);
  const paths = SERIES.map((series) => {
    const outlines = stack[series].map((calls, step) => {
      if (calls === 0) return '';
      const height = Math.max(THINNEST, Math.round((calls / peak) * HEIGHT));
      const bottom = tops[step] as number;
      tops[step] = bottom - height;
      return `M${step} ${bottom}v${-height}h1v${height}z`;
    });
    return shape('path', { class: series, d: outlines.join('') });
  });
  const box = { viewBox: `0 0 ${steps} ${HEIGHT}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' };
  const svg = shape('svg', box);
  // Drawn from the top down, so that a thin bar that was made taller is not covered.
  svg.append(...paths.reverse());
  return svg;
}

/** A dependency's calls over the last 15 minutes, with its incidents marked. With no calls there is no chart. */
export function chart({ history, incidents, settings }: DependencyStatus): Child {
  const { since, start, end, stepMs, answered, slow } = history;
  const stack: Stack = { ...history, answered: answered.map((calls, step) => calls - (slow[step] as number)) };
  const peak = Math.max(...answered.map((_, step) => sum(SERIES.map((series) => stack[series][step] as number))));
  if (peak === 0) return undefined;
  const at = (time: number): number => Math.max(0, (time - start) / (answered.length * stepMs));

  const shown = incidents.filter((incident) => (incident.end ?? end) > start);
  const marks = shown.map((each) =>
    placed(element('span.incident'), { left: at(each.start), width: at(each.end ?? end) - at(each.start) }),
  );
  const unknown =
    since > start && placed(element('span.unknown', at(since) > 0.25 && 'not watched yet'), { width: at(since) });
  const ticks = [0, 1, 2]
    .map((tick) => (Math.ceil(start / TICK_MS) + tick) * TICK_MS)
    .filter((time) => at(time) > MARGINS.left && at(time) < MARGINS.right)
    .map((time) => placed(element('span.tick', timeOf(time).slice(0, 5)), { left: at(time) }));
  const named = (series: string): string =>
    series === 'slow' ? `answered slowly (over ${latency(slowAfterMs(settings))})` : series;
  const legend = SERIES.filter((series) => sum(stack[series]) > 0)
    .reverse()
    .map((series) => keyed(series, element(`li.${series}`, `${amount(sum(stack[series]))} ${named(series)}`)));

  return element(
    'figure',
    element(
      'figcaption',
      element('span', 'Calls in the last 15 minutes'),
      element('span', `up to ${amount(peak)} in ${span(stepMs)}`),
    ),
    element('div.marks', ...marks),
    element('div.plot', unknown, bars(stack, peak)),
    element('div.axis', ...ticks, element('span.now', 'now')),
    element('ul.legend', ...legend, shown.length > 0 && element('li.incident', 'incident')),
  );
}
