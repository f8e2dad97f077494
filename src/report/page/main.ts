// The report's own script. It runs in the browser, and the build bundles it with uPlot.
import type { ChartData } from '../chart-data.ts';
import { drawCosts } from './costs.ts';
import { drawLatency } from './latency.ts';
import { drawTimeline } from './timeline.ts';

for (const section of document.querySelectorAll<HTMLElement>('[data-charts]')) {
  const data = JSON.parse(section.dataset.charts ?? '') as ChartData;
  const place = (name: string): HTMLElement => section.querySelector(`[data-chart="${name}"]`) as HTMLElement;
  if (data.timeline) drawTimeline(place, data.timeline, section.id);
  if (data.latency) drawLatency(place('latency'), data.latency);
  drawCosts(place('costs'), data);
}

for (const button of document.querySelectorAll('button')) {
  button.addEventListener('click', async () => {
    const code = button.nextElementSibling as HTMLElement;
    try {
      await navigator.clipboard.writeText(code.textContent ?? '');
      button.textContent = 'Copied';
    } catch {
      // A page that is served without TLS has no clipboard.
      getSelection()?.selectAllChildren(code);
      button.textContent = 'Selected: now copy it';
    }
  });
}
