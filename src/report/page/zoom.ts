import type uPlot from 'uplot';
import { type ChartTimeline, showMoment } from '../chart-data.ts';

/** For each button, what it multiplies the span by, and how many spans it moves on. */
const MOVES: Readonly<Record<string, readonly [scale: number, shift: number]>> = {
  in: [0.5, 0],
  out: [2, 0],
  earlier: [1, -0.5],
  later: [1, 0.5],
  all: [Number.POSITIVE_INFINITY, 0],
};
/** A closer view would show no more. */
const MIN_STEPS = 6;

/** Has some charts show one period, which the buttons in their area, a drag or a double click change. */
export function zoomTogether(
  area: HTMLElement,
  charts: readonly uPlot[],
  { startMs, endMs, stepMs }: ChartTimeline,
): void {
  const status = area.querySelector('[role="status"]') as HTMLElement;
  let [middleMs, spanMs] = [0, 0];
  const show = (wantedMiddleMs: number, wantedSpanMs: number): void => {
    spanMs = Math.min(endMs - startMs, Math.max(MIN_STEPS * stepMs, wantedSpanMs));
    const min = Math.max(startMs, Math.min(endMs - spanMs, wantedMiddleMs - spanMs / 2));
    middleMs = min + spanMs / 2;
    for (const chart of charts) chart.setScale('x', { min, max: min + spanMs });
    status.textContent = `Showing ${showMoment(min)} to ${showMoment(min + spanMs)} UTC`;
  };
  const showAll = (): void => show(startMs, Number.POSITIVE_INFINITY);
  showAll();

  for (const button of area.querySelectorAll<HTMLElement>('[data-zoom]')) {
    const [scale, shift] = MOVES[button.dataset.zoom ?? ''] ?? [1, 0];
    button.addEventListener('click', () => show(middleMs + shift * spanMs, scale * spanMs));
  }
  for (const button of area.querySelectorAll<HTMLElement>('[data-period]')) {
    const [fromMs = 0, toMs = 0] = (button.dataset.period ?? '').split(' ').map(Number);
    button.addEventListener('click', () => {
      show((fromMs + toMs) / 2, (toMs - fromMs) * 3);
      area.scrollIntoView();
      area.querySelector<HTMLElement>('[data-zoom="all"]')?.focus();
    });
  }
  for (const chart of charts) {
    chart.over.addEventListener('dblclick', showAll);
    chart.hooks.setSelect = [
      ({ select: { left, width } }) => {
        if (width === 0) return;
        const [fromMs, toMs] = [chart.posToVal(left, 'x'), chart.posToVal(left + width, 'x')];
        chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
        show((fromMs + toMs) / 2, toMs - fromMs);
      },
    ];
  }
}
