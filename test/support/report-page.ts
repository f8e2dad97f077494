import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { onTestFinished } from 'vitest';

/** Opens the report in a folder. `trouble` gathers all that a page must not do. */
export async function openReport(browser, folder, options = {}) {
  const context = await browser.newContext({ permissions: ['clipboard-read', 'clipboard-write'], ...options });
  onTestFinished(() => context.close());
  const page = await context.newPage();
  const url = pathToFileURL(join(folder, 'report.html')).href;
  const trouble = [];
  page.on('console', (message) => trouble.push(message.text()));
  page.on('pageerror', (error) => trouble.push(error.message));
  page.on('dialog', (dialog) => trouble.push('dialog') && dialog.dismiss());
  page.on('request', (request) => request.url() === url || trouble.push(request.url()));
  await page.addInitScript(noteCanvasText);
  await page.goto(url);
  return { page, trouble };
}

/** Has each canvas keep the text that is on it, in `written`, with each piece's height and its left and right ends. */
function noteCanvasText() {
  const { prototype } = CanvasRenderingContext2D;
  const { fillText, clearRect } = prototype;
  prototype.clearRect = function (...args) {
    this.canvas.written = [];
    clearRect.apply(this, args);
  };
  prototype.fillText = function (text, x, y) {
    const { actualBoundingBoxLeft, actualBoundingBoxRight } = this.measureText(text);
    this.canvas.written.push({ text, y, left: x - actualBoundingBoxLeft, right: x + actualBoundingBoxRight });
    fillText.call(this, text, x, y);
  };
}

/** The text on the first chart of a kind. */
export function written(page, chart) {
  return page.evaluate((name) => document.querySelector(`[data-chart="${name}"] canvas`).written, chart);
}

/** The pixels of a chart's plotting area that have a colour of the page's present theme. `across` is from 0 to 1. */
export function painted(page, chart, colour) {
  return page.evaluate(
    ([name, key]) => {
      const canvas = document.querySelector(`[data-chart="${name}"] canvas`);
      const { offsetLeft, offsetWidth } = canvas.parentElement.querySelector('.u-over');
      const hex = getComputedStyle(document.documentElement).getPropertyValue(`--${key}`);
      const wanted = hex.match(/\w\w/g).map((pair) => Number.parseInt(pair, 16));
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
      copy.drawImage(canvas, 0, 0);
      const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
      const pixels = [];
      for (let at = 0; at < data.length; at += 4) {
        if (data[at + 3] > 100 && wanted.every((value, channel) => Math.abs(data[at + channel] - value) < 4))
          pixels.push({
            across: (((at / 4) % canvas.width) - offsetLeft) / offsetWidth,
            y: Math.floor(at / 4 / canvas.width),
          });
      }
      return pixels;
    },
    [chart, colour],
  );
}

/** Runs in a page, and gives the text that lies outside the body, its table cell or its canvas, touches other text, or is a split value. */
export function cutOff() {
  const found = [];
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node = texts.nextNode(); node !== null; node = texts.nextNode()) {
    const range = document.createRange();
    range.selectNodeContents(node);
    const [box, room] = [range, node.parentElement.closest('td, th, body')].map((each) => each.getBoundingClientRect());
    const right = Math.min(room.right, document.body.getBoundingClientRect().right);
    // A space may hang past the end of a wrapped line of code.
    const isOutside =
      box.width > 0 && node.parentElement.localName !== 'pre' && (box.left < room.left - 1 || box.right > right + 1);
    if (isOutside || (/^[\d.,]+\w*%?$/.test(node.data) && range.getClientRects().length > 1)) found.push(node.data);
  }
  for (const code of document.querySelectorAll('pre'))
    if (code.scrollWidth > code.clientWidth) found.push(code.textContent);
  for (const canvas of document.querySelectorAll('canvas')) {
    if (canvas.getBoundingClientRect().right > document.body.getBoundingClientRect().right) found.push('a chart');
    const written = canvas.written ?? [];
    for (const { text, y, left, right } of written) {
      const isTouched = written.some((other) => other.y === y && other.left > left && other.left < right + 3);
      if (left < 0 || right > canvas.width || isTouched) found.push(text);
    }
  }
  return found;
}
