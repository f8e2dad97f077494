import { entryByEntry, sampleEntries } from '../decode/json-document.ts';
import { textOf } from '../decode/json-values.ts';
import { numberOf } from '../fields/numbers.ts';
import type { Fields, LogFormat, LogReader, Reading } from '../log-format.ts';
import { attributesOf, callOfSpan, exceptionOf, NO_CLIENT_SPANS } from './spans.ts';

/** The API's answer, one trace, and a list of traces. */
const PATHS = ['$.data.*.spans.*', '$.spans.*', '$.*.spans.*'];

/** Jaeger's traces, as its API and its UI's download give them. */
export const jaeger: LogFormat = {
  name: 'Jaeger JSON',
  whenEmpty: NO_CLIENT_SPANS,
  open(text): LogReader | undefined {
    const isJaeger = text.head.includes('"spanID"') && sampleEntries(text, PATHS).some((span) => 'spanID' in span);
    return isJaeger ? entryByEntry(text, PATHS, readSpan) : undefined;
  },
};

function readSpan({ operationName, startTime, duration, tags, logs }: Fields): Reading {
  const attributes = attributesOf(tags);
  if (attributes['span.kind'] !== 'client') return undefined;
  return callOfSpan({
    name: operationName,
    startMs: numberOf(startTime) / 1000,
    durationMs: numberOf(duration) / 1000,
    failed: textOf(attributes.error) === 'true',
    attributes,
    exception: exceptionOf(logs, ({ fields }) => attributesOf(fields)),
  });
}
