import { entryByEntry, sampleEntries } from '../decode/json-document.ts';
import { firstText, objectOf } from '../decode/json-values.ts';
import { numberOf } from '../fields/numbers.ts';
import { type Fields, LogError, type LogFormat, type LogReader, type Reading } from '../log-format.ts';
import { callOfSpan, linkOf, NO_CLIENT_SPANS } from './spans.ts';

const isSpan = (entry: Fields): boolean =>
  'traceId' in entry && 'id' in entry && ['kind', 'localEndpoint', 'binaryAnnotations'].some((key) => key in entry);

/** Zipkin's v2 JSON: a list of spans, or a list of traces that are such lists. */
export const zipkin: LogFormat = {
  name: 'Zipkin JSON',
  whenEmpty: NO_CLIENT_SPANS,
  open(text): LogReader | undefined {
    if (!/^\s*\[/.test(text.head) || !text.head.includes('"traceId"')) return undefined;
    const paths = [/^\s*\[\s*\[/.test(text.head) ? '$.*.*' : '$.*'];
    const spans = sampleEntries(text, paths).filter(isSpan);
    if (spans.some((span) => 'binaryAnnotations' in span)) {
      throw new LogError(`${text.path}: these are Zipkin's v1 spans; export them from /api/v2/traces`);
    }
    return spans.length > 0 ? entryByEntry(text, paths, readSpan) : undefined;
  },
};

function readSpan(span: Fields): Reading {
  const { traceId, id, parentId, kind, name, timestamp, duration, localEndpoint, remoteEndpoint, tags } = span;
  // A server may share its span's id with the client that called it, and its own calls are no part of that one.
  const link = linkOf(objectOf(localEndpoint).serviceName, traceId, id, kind === 'SERVER' ? '' : parentId);
  if (kind !== 'CLIENT') return kind === undefined || kind === 'SERVER' ? link : undefined;
  const attributes = {
    'service.name': objectOf(localEndpoint).serviceName,
    'peer.service': objectOf(remoteEndpoint).serviceName,
    ...objectOf(tags),
  };
  return callOfSpan({
    link,
    name,
    startMs: numberOf(timestamp) / 1000,
    durationMs: numberOf(duration) / 1000,
    // The tag's value is the message, which may be empty.
    failed: 'error' in attributes,
    attributes,
    instance: firstText(objectOf(localEndpoint), ['ipv4', 'ipv6']),
    message: objectOf(tags).error,
  });
}
