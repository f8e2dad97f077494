// The report's own script. It runs in the browser, and the build bundles it with uPlot.
import { offerFiles } from './files.ts';
import { drawLatency } from './latency.ts';
import { redrawAll } from './plot.ts';
import { drawTimeline } from './timeline.ts';

const root = document.documentElement;
// The style sheet hides the buttons until they work.
root.classList.add('scripted');

for (const area of document.querySelectorAll<HTMLElement>('[data-timeline]'))
  drawTimeline(area, JSON.parse(area.dataset.timeline ?? ''));
for (const area of document.querySelectorAll<HTMLElement>('[data-latency]'))
  drawLatency(area, JSON.parse(area.dataset.latency ?? ''));
offerFiles();

matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redrawAll);

// A canvas is printed as it stands, so the page takes the paper's width and colours first.
addEventListener('beforeprint', () => {
  const closed = document.querySelectorAll<HTMLDetailsElement>('details:not([open])');
  const setPrinting = (isPrinting: boolean): void => {
    root.classList.toggle('printing', isPrinting);
    for (const details of closed) details.open = isPrinting;
    redrawAll();
  };
  setPrinting(true);
  addEventListener('afterprint', () => setPrinting(false), { once: true });
});
