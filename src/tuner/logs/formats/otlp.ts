import { entryByEntry } from '../decode/json-document.ts';
import { objectOf, textOf } from '../decode/json-values.ts';
import { tidyMs } from '../fields/checked-call.ts';
import { numberOf } from '../fields/numbers.ts';
import type { Fields, LogFormat, LogReader, Reading } from '../log-format.ts';
import { attributesOf, callOfSpan, exceptionOf, linkOf, NO_CLIENT_SPANS } from './spans.ts';

const START =
  /^\s*\{\s*(?:"(?:result|trace)"\s*:\s*\{\s*)?"(?:resourceSpans|batches|resourceMetrics|resourceLogs)"\s*:/;
/** The exporters' own shape, and those of Jaeger's and Tempo's APIs. */
const RESOURCES = ['$.resourceSpans.*', '$.*.resourceSpans.*', '$.batches.*'];
const PATHS = RESOURCES.flatMap((path) => [`${path}.resource`, `${path}.*.*.spans.*`]);

/** OpenTelemetry's traces as OTLP JSON: one document, or one on each line as the Collector's file exporter writes. */
export const otlp: LogFormat = {
  name: 'OTLP JSON',
  whenEmpty: NO_CLIENT_SPANS,
  open(text): LogReader | undefined {
    if (!START.test(text.head)) return undefined;
    let resource: Fields = {};
    return entryByEntry(text, PATHS, (entry, key) => {
      if (key !== 'resource') return readSpan(entry, resource);
      resource = attributesOf(entry.attributes, plainValue);
      return undefined;
    });
  },
};

/** A value is wrapped in its type, as in `{ "intValue": "200" }`. */
function plainValue(value: unknown): unknown {
  const plain = Object.values(objectOf(value))[0];
  const { values } = objectOf(plain);
  return Array.isArray(values) ? values.map(plainValue) : plain;
}

function readSpan(
  { traceId, spanId, parentSpanId, kind, name, startTimeUnixNano, endTimeUnixNano, status, attributes, events }: Fields,
  resource: Fields,
): Reading {
  const link = linkOf(resource['service.name'], traceId, spanId, parentSpanId);
  if (/^(?:[01]?|SPAN_KIND_(?:INTERNAL|UNSPECIFIED))$/.test(textOf(kind))) return link;
  if (!/^(?:3|SPAN_KIND_CLIENT)$/.test(textOf(kind))) return undefined;
  // Protobuf writes a time that was never set as 0.
  const startNs = numberOf(startTimeUnixNano) || Number.NaN;
  const endNs = numberOf(endTimeUnixNano) || Number.NaN;
  const code = textOf(objectOf(status).code);
  const ok = /^(?:1|STATUS_CODE_OK)$/.test(code) && { 'otel.status_code': 'OK' };
  return callOfSpan({
    link,
    name,
    startMs: startNs / 1e6,
    durationMs: tidyMs((endNs - startNs) / 1e6),
    failed: /^(?:2|STATUS_CODE_ERROR)$/.test(code),
    attributes: { ...resource, ...ok, ...attributesOf(attributes, plainValue) },
    exception: exceptionOf(events, (event) => attributesOf(event.attributes, plainValue)),
    message: objectOf(status).message,
  });
}
