// Prometheus' remote write, which takes native histograms, and far more samples a second than backfilling does.
import protobuf from 'protobufjs';

const { WriteRequest } = protobuf.parse(`
  syntax = "proto3";
  message WriteRequest { repeated Series timeseries = 1; }
  message Series { repeated Label labels = 1; repeated Sample samples = 2; repeated Histogram histograms = 4; }
  message Label { string name = 1; string value = 2; }
  message Sample { double value = 1; int64 timestamp = 2; }
  message Histogram {
    oneof total { uint64 count = 1; }
    double sum = 3; sint32 schema = 4; repeated Span spans = 11; repeated sint64 deltas = 12; int64 timestamp = 15;
  }
  message Span { sint32 offset = 1; uint32 length = 2; }
`).root.nested;

export const RECEIVER_FLAGS = ['--web.enable-remote-write-receiver', '--enable-feature=native-histograms'];
const LITERAL_BYTES = 65_536;

/** Sends series, each with `labels` and either `samples` or `histograms`. None may be an hour older than the newest sent. */
export async function remoteWrite(url, series) {
  const timeseries = series.map(({ labels, ...rest }) => ({
    labels: Object.keys(labels)
      .sort()
      .map((name) => ({ name, value: `${labels[name]}` })),
    ...rest,
  }));
  const response = await fetch(`${url}/api/v1/write`, {
    method: 'POST',
    body: snappy(WriteRequest.encode({ timeseries }).finish()),
  });
  if (!response.ok) throw new Error(`remote write failed: ${await response.text()}`);
}

/** The native histogram of some values, whose buckets grow by 2 to the power of 2 to the power of minus `schema`. */
export function nativeHistogram(values, timestamp, schema = 3) {
  const indexes = values.map((value) => Math.ceil(Math.log2(value) * 2 ** schema));
  const [first, last] = [Math.min(...indexes), Math.max(...indexes)];
  const counts = Array.from({ length: last + 1 - first }, () => 0);
  for (const index of indexes) counts[index - first]++;
  const deltas = counts.map((count, place) => count - (counts[place - 1] ?? 0));
  const sum = values.reduce((total, value) => total + value, 0);
  return { count: values.length, sum, schema, spans: [{ offset: first, length: counts.length }], deltas, timestamp };
}

/** Snappy's block format with nothing compressed: the length, and then literals. */
function snappy(bytes) {
  const parts = [protobuf.Writer.create().uint32(bytes.length).finish()];
  for (let from = 0; from < bytes.length; from += LITERAL_BYTES) {
    const literal = bytes.subarray(from, from + LITERAL_BYTES);
    parts.push(Uint8Array.of(61 << 2, (literal.length - 1) & 255, (literal.length - 1) >> 8), literal);
  }
  return Buffer.concat(parts);
}
