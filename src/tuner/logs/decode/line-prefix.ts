const ISO_TIME = String.raw`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`;
const ZONE = String.raw`(?:Z|[+-]\d\d:?\d\d)`;
const PRIORITY = String.raw`<\d{1,3}>`;

const COMPOSE = String.raw`[\w.-]{1,100} {1,100}\| `;
const KUBECTL_POD = String.raw`\[pod/[^\]\s]{1,400}\] `;
/** A container runtime's timestamp. It must have a fraction, so that nginx's own `$time_iso8601` doesn't match. */
const CONTAINER_TIME = String.raw`${ISO_TIME}\.\d{1,9}${ZONE} (?:std(?:out|err) F )?`;
const SYSLOG_TIME = String.raw`(?:[A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d(?:\.\d{1,9})?|${ISO_TIME}(?:\.\d{1,9})?${ZONE})`;
const SYSLOG = String.raw`(?:${PRIORITY})?${SYSLOG_TIME} (?:[\w.:-]{1,255} )?[\w./-]{1,100}(?:\[\d{1,10}\])?: `;
const SYSLOG_5424 = String.raw`${PRIORITY}1 (?:\S{1,255} ){5}(?:-|\[[^\]]{1,1000}\]) `;

const PREFIX = new RegExp(
  `^(?:${COMPOSE}|${KUBECTL_POD})?(?:${SYSLOG}|${SYSLOG_5424}|${CONTAINER_TIME}(?:${SYSLOG})?|${PRIORITY})?`,
);

const WRITER = /^(?:\[pod\/([^/\]]+)|([\w.-]+) +\| )/;

/** The pod or container that `kubectl logs --prefix` or Docker Compose put before a line. */
export function writerOf(line: string): string | undefined {
  const match = WRITER.exec(line);
  return match?.[1] ?? match?.[2];
}

/** A line as its program wrote it, without what syslog, kubectl, Docker or a container runtime put around it. */
export function withoutPrefix(line: string): string {
  if (line.startsWith('{')) return line.startsWith('{"log":"') ? fromDockerFile(line) : line;
  return line.slice(PREFIX.exec(line)?.[0].length);
}

function fromDockerFile(line: string): string {
  try {
    const { log, stream } = JSON.parse(line) as { log: string; stream?: unknown };
    return stream === undefined ? line : log.trimEnd();
  } catch {
    return line;
  }
}
