import { instanceIn } from '../decode/instance-column.ts';
import { entryByEntry, sampleEntries } from '../decode/json-document.ts';
import { objectOf, textOf } from '../decode/json-values.ts';
import { numberOf } from '../fields/numbers.ts';
import {
  type Fields,
  isCall,
  type LogFormat,
  type LoggedCall,
  type LogReader,
  type LogText,
  type Reading,
} from '../log-format.ts';
import { attributesOf, callOfSpan, exceptionOf, linkOf, NO_CLIENT_SPANS } from './spans.ts';

/** The API's answer, one trace, and a list of traces. */
const TRACES = ['$.data.*', '$', '$.*'];
const PATHS = TRACES.map((trace) => `${trace}.spans.*`);
const PROCESSES = TRACES.map((trace) => `${trace}.processes`);
/** If a file has no processes, its calls stop waiting for them at this many. */
const MAX_WAITING = 100_000;

/** Jaeger's traces, as its API and its UI's download give them. */
export const jaeger: LogFormat = {
  name: 'Jaeger JSON',
  whenEmpty: NO_CLIENT_SPANS,
  open(text): LogReader | undefined {
    const isJaeger = text.head.includes('"spanID"') && sampleEntries(text, PATHS).some((span) => 'spanID' in span);
    return isJaeger ? traceReader(text) : undefined;
  },
};

/** A span refers to its process by an id. Each trace lists its own processes, usually after its spans. */
function traceReader(text: LogText): LogReader {
  let processesFirst: boolean | undefined;
  let processes: Fields = {};
  let waiting: [call: LoggedCall, span: Fields][] = [];
  const release = (): LoggedCall[] => {
    const calls = waiting.map(([call, { process, processID }]) => {
      const tags = attributesOf(objectOf(process ?? processes[textOf(processID)]).tags);
      return {
        ...call,
        instance: call.instance || instanceIn(tags) || textOf(tags.hostname),
        fields: { ...tags, ...call.fields },
      };
    });
    waiting = [];
    return calls;
  };
  const read = entryByEntry(text, [...PATHS, ...PROCESSES], (entry, key) => {
    processesFirst ??= key === 'processes';
    if (key === 'processes') {
      processes = entry;
      return release();
    }
    const call = readSpan(entry);
    if (!isCall(call)) return call;
    waiting.push([call, { process: entry.process, processID: entry.processID }]);
    return processesFirst || waiting.length === MAX_WAITING ? release() : undefined;
  });
  return async (sink) => {
    // The calls that still wait come before the news that the file is truncated.
    await read((readings, line, unfinished) => {
      if (unfinished) sink(release(), line, false);
      sink(readings, line, unfinished);
    });
    sink(release(), 0, false);
  };
}

function readSpan(span: Fields): Reading {
  const {
    traceID,
    spanID,
    parentSpanID,
    references,
    process,
    processID,
    operationName,
    startTime,
    duration,
    tags,
    logs,
  } = span;
  const attributes = attributesOf(tags);
  const parent = (Array.isArray(references) ? references.map(objectOf) : []).find(
    ({ refType }) => refType === 'CHILD_OF',
  );
  const link = linkOf(objectOf(process).serviceName ?? processID, traceID, spanID, parent?.spanID ?? parentSpanID);
  const kind = attributes['span.kind'] ?? 'internal';
  if (kind !== 'client') return kind === 'internal' ? link : undefined;
  return callOfSpan({
    link,
    name: operationName,
    startMs: numberOf(startTime) / 1000,
    durationMs: numberOf(duration) / 1000,
    failed: textOf(attributes.error) === 'true',
    attributes,
    exception: exceptionOf(logs, ({ fields }) => attributesOf(fields)),
  });
}
