import { basename } from 'node:path';
import { showCount, showTime } from '../../tuner/base/format.ts';
import { STANDARD_INPUT } from '../../tuner/logs/decode/text.ts';
import { showMoment } from '../chart-data.ts';
import type { Findings } from '../findings.ts';
import { html, type Markup, sentence } from './markup.ts';

// Only this file says where the calls came from. The rest of the report speaks of "these calls".

/** What `tune` was given. */
export interface Inputs {
  /** The logs' paths. The report shows only their file names. */
  readonly logs: readonly string[];
  /** The target's name. */
  readonly library: string;
}

const MAX_NAMED = 3;

/** What the report is, and from what input and period it was made. */
export function source(findings: Findings, { logs, library }: Inputs): Markup {
  const { skipped, coverage } = findings;
  const isLogged = findings.dependencies.some(({ trace }) => trace !== undefined);
  return html`<p class="source"><code>switchgear tune</code> wrote this report. It recommends timeouts, a circuit breaker and
a bulkhead for the calls that a service makes, as settings of the ${library.replace(/^./, (first) => first.toUpperCase())} library.
${isLogged ? logged(findings, logs) : 'It had no log, so it tried them on faults injected in made-up traffic that fits the stated figures.'}
${skipped > 0 && sentence(`it skipped ${showCount(skipped, 'row')} that it could not read`)} ${coverage}</p>`;
}

function logged({ dependencies, total }: Findings, logs: readonly string[]): Markup {
  const startMs = Math.min(...dependencies.map(({ profile }) => profile.startMs));
  const endMs = Math.max(...dependencies.map(({ profile }) => profile.endMs));
  const names = logs.slice(0, MAX_NAMED).map((path) => (path === STANDARD_INPUT ? 'standard input' : basename(path)));
  const more = logs.length > MAX_NAMED && ` and ${logs.length - MAX_NAMED} more`;
  const calls = showCount(total.calls, 'call');
  const read = dependencies.some(({ profile }) => profile.estimate)
    ? html`It read the metrics of ${calls} from Prometheus`
    : html`It replayed ${calls} from the ${logs.length === 1 ? 'log' : 'logs'} <b>${names.join(', ')}</b>${more}`;
  return html`${read},
made between ${moment(startMs)} and ${moment(endMs)} UTC (${showTime(endMs - startMs)}).`;
}

/** A time, kept on one line. */
export function moment(epochMs: number): Markup {
  return html`<time>${showMoment(epochMs)}</time>`;
}
