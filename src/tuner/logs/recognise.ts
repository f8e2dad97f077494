import { alb } from './formats/alb.ts';
import { apache } from './formats/apache.ts';
import { caddy } from './formats/caddy.ts';
import { csv } from './formats/csv.ts';
import { envoy } from './formats/envoy.ts';
import { gatling } from './formats/gatling.ts';
import { haproxy } from './formats/haproxy.ts';
import { har } from './formats/har.ts';
import { jaeger } from './formats/jaeger.ts';
import { jmeterCsv } from './formats/jmeter-csv.ts';
import { jmeterXml } from './formats/jmeter-xml.ts';
import { json } from './formats/json.ts';
import { k6 } from './formats/k6.ts';
import { ltsv } from './formats/ltsv.ts';
import { nginx } from './formats/nginx.ts';
import { otlp } from './formats/otlp.ts';
import { pinoHttp } from './formats/pino-http.ts';
import { recorded } from './formats/recorded.ts';
import { refuseSummary } from './formats/summaries.ts';
import { traefik } from './formats/traefik.ts';
import { vegeta } from './formats/vegeta.ts';
import { zipkin } from './formats/zipkin.ts';
import { LogError, type LogFormat, type LogOptions, type LogReader, type LogText } from './log-format.ts';

/** Every format, the more particular before the more general. */
const FORMATS: readonly LogFormat[] = [
  recorded,
  otlp,
  jaeger,
  zipkin,
  har,
  jmeterXml,
  gatling,
  vegeta,
  k6,
  alb,
  haproxy,
  envoy,
  caddy,
  traefik,
  pinoHttp,
  ltsv,
  nginx,
  apache,
  json,
  jmeterCsv,
  csv,
];

/** How other compressions start, once their bytes have been taken for UTF-8. */
const COMPRESSIONS: Readonly<Record<string, string>> = {
  zip: 'PK\x03\x04',
  bzip2: 'BZh',
  xz: '\ufffd7zXZ',
  zstd: '(\ufffd/\ufffd',
};

/** The format of a log and its reader. Throws a `LogError` for a file that is of none. */
export function recognise(text: LogText, options: LogOptions): { format: LogFormat; read: LogReader } {
  const compression = Object.entries(COMPRESSIONS).find(([, start]) => text.head.startsWith(start))?.[0];
  if (compression !== undefined) {
    throw new LogError(
      `${text.path}: this is a ${compression} file, and only gzip is read as it is; unpack the log, or save a workbook as CSV`,
    );
  }
  refuseSummary(text);
  for (const format of options.logFormat === undefined ? FORMATS : [apache, nginx]) {
    const read = format.open(text, options);
    if (read !== undefined) return { format, read };
  }
  const known = FORMATS.map(({ name }) => name).join(', ');
  const fix =
    'Give nginx or Apache its --log-format, or export one call per line, with timestamp, dependency, duration_ms and status';
  throw new LogError(
    `${text.path}: this is no log that Switchgear knows, or it is truncated. It reads ${known}. ${fix}`,
  );
}
