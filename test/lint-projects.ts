import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { switchgear } from './support/command.ts';
import { scratchFolder } from './support/scratch.ts';

// The parts that the lint tests make projects from.

export const YML = 'src/main/resources/application.yml';
export const JAVA = 'src/main/java/shop/Stock.java';
export const REST = 'org.springframework.web.client';
export const FULL = 'io.github.resilience4j.bulkhead.BulkheadFullException';

/** A breaker named stock, on line 1. */
export const breaker = (settings = '', more = '') =>
  `resilience4j.circuitbreaker.instances.stock: { registerHealthIndicator: true, ${settings} }\n${more}\n`;

/** A class whose body starts on line 7. */
export const client = (body) => `package shop;
import io.github.resilience4j.bulkhead.annotation.*;
import io.github.resilience4j.circuitbreaker.annotation.CircuitBreaker;
import io.github.resilience4j.retry.annotation.Retry;
import io.github.resilience4j.timelimiter.annotation.TimeLimiter;
public class Stock {
${body.replace(/^/gm, '  ')}
}`;

export const pom = (artifact, more = '') => ({
  'pom.xml': `<project>${more}<dependencies><dependency><artifactId>${artifact}</artifactId></dependency></dependencies></project>`,
});

export const alerts = (expr) => ({
  'monitoring/alerts.yml': `groups:\n  - name: shop\n    rules:\n      - alert: Trouble\n        expr: ${JSON.stringify(expr)}\n`,
});

/** Evenly spaced calls. An outage is given in seconds. */
export function log(...dependencies) {
  const rows = dependencies.flatMap(
    ({ name, ms = 40, perSecond = 10, calls = 3000, failEvery = Infinity, outage = [0, 0], again = [0, 0] }) =>
      Array.from({ length: calls }, (_, index) => {
        const second = index / perSecond;
        const fails =
          (index + 1) % failEvery === 0 || [outage, again].some(([from, to]) => second >= from && second < to);
        return `${new Date(Date.UTC(2025, 0, 1) + second * 1000).toISOString()},${name},${ms + (index % 7)},${fails ? 503 : 200}`;
      }),
  );
  return ['timestamp,dependency,duration_ms,status', ...rows].join('\n');
}

/** A folder with these files. */
export function project(files) {
  const folder = scratchFolder();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

/** The JSON report on these paths, with the exit code. */
export async function report(...args) {
  const { code, out, err } = await switchgear('lint', ...args, '--json');
  if (code > 1) throw new Error(err);
  return { code, ...JSON.parse(out) };
}

/** The report on a folder of these files, with its calls.csv as the log and paths from that folder. */
export async function lint(files, ...flags) {
  const folder = project(files);
  const found = await report(folder, ...('calls.csv' in files ? ['--log', join(folder, 'calls.csv')] : []), ...flags);
  return JSON.parse(JSON.stringify(found).replaceAll(`${folder}/`, ''));
}
