import type { Outcome } from '../../../core/verdict.ts';
import { lineByLine, STRAY_LINE, sampleLines } from '../decode/lines.ts';
import { checked } from '../fields/checked-call.ts';
import { outcomeOfAnswer } from '../fields/statuses.ts';
import { LeftOut, LogError, type LogFormat, type LogReader, type Reading, Unreadable } from '../log-format.ts';

const RUN = /^RUN\t[^\t]+\t.*\t\d{13}\t/;
const TIMES = /\t(\d{13})\t(\d{13})\t(OK|KO)(?:\t|$)/;
const OTHER_RECORD = /^(?:RUN|USER|GROUP|ERROR|ASSERTION)\t/;
/** A failed check reads like `jsonPath($.id).find.exists, found nothing`. */
const CHECK = /^[a-z]\w*[(.].*\bfound\b|^[a-z]\w*[(.].* crashed/;
const EXCEPTION = /^[\w.$]+(?:Exception|Error)\b/;
const NOT_SENT = new LeftOut('of the requests, which Gatling could not build');

/** Gatling's simulation.log as text. It names requests and no host, so a simulation's calls are one dependency. */
export const gatling: LogFormat = {
  name: 'Gatling',
  open(text): LogReader | undefined {
    // The binary file starts with a record's type, then the length of the version, and the version.
    if (text.head.startsWith('\0\0\0\0') && /^\d+\.\d+\.\d/.test(text.head.slice(5, 20))) {
      const fix = 'log the calls at the service or at a proxy, or run the simulation with Gatling 3.10 or older';
      throw new LogError(`${text.path}: this is Gatling's binary simulation.log, whose format is private; ${fix}`);
    }
    if (!sampleLines(text).some((line) => RUN.test(line.slice(0, 2000)) || isRequest(line))) return undefined;
    let simulation = '';
    const read = (line: string): Reading => {
      if (line.startsWith('RUN\t')) simulation = line.split('\t', 2)[1]?.split('.').at(-1) ?? '';
      if (line.startsWith('REQUEST\t')) return readRequest(line, simulation);
      return OTHER_RECORD.test(line) ? undefined : STRAY_LINE;
    };
    // A failed request ends in its message, which has no mark at its end.
    return lineByLine(text, read, (line) => /\tOK$|\tstatus\..* found \d{3}$/.test(line));
  },
};

function isRequest(line: string): boolean {
  return line.startsWith('REQUEST\t') && TIMES.test(line);
}

/** The columns at the start differ by version, so they are counted back from the times. */
function readRequest(line: string, simulation: string): Reading {
  const times = TIMES.exec(line);
  if (times === null) return new Unreadable('it lacks a start, an end, or OK or KO', 'recurring');
  const [found, start, end, result] = times;
  const [request = '', group] = line.slice(0, times.index).split('\t').reverse();
  const message = line.slice(times.index + found.length).slice(0, 2000);
  if (/Failed to build request|^No attribute named/.test(message)) return NOT_SENT;
  const status = message.startsWith('status.') ? /\bfound (\d{3})\b/.exec(message)?.[1] : undefined;
  return checked({
    dependency: simulation,
    timeMs: Number(start),
    durationMs: Number(end) - Number(start),
    outcome: result === 'OK' ? 'success' : outcomeOfKo(message, status),
    status,
    action: /\b(?:GET|HEAD|POST|PUT|PATCH|DELETE)\b/.exec(request)?.[0],
    operation: request,
    protocol: status === undefined ? undefined : 'http',
    fields: { simulation, request, group },
  });
}

/** Gatling checks the status first, so any other failed check is the test's verdict on a good answer. */
function outcomeOfKo(message: string, status: string | undefined): Outcome {
  if (status !== undefined) return outcomeOfAnswer(status);
  return CHECK.test(message) && !EXCEPTION.test(message) ? 'success' : 'failure';
}
