/** The parts of a response, or of an error that carries one, that the common HTTP clients have. */
interface ResponseLike {
  status?: unknown;
  statusCode?: unknown;
  response?: ResponseLike | null;
  $metadata?: { httpStatusCode?: unknown } | null;
  arrayBuffer?: unknown;
  pipe?: unknown;
  body?: { pipe?: unknown } | null;
  config?: { transformResponse?: unknown; validateStatus?: unknown } | null;
}

/** The HTTP status of a client's response (`ok`), or of a thrown error. */
export function statusOf(ok: boolean, result: unknown): number | undefined {
  if (typeof result !== 'object' || result === null) return undefined;
  try {
    return ok ? statusOfValue(result) : statusOfError(result);
  } catch {
    // Strict proxies and some getters throw when asked for a property that they lack.
    return undefined;
  }
}

function statusOfError(error: ResponseLike): number | undefined {
  const ofResponse = error.response ? ownStatus(error.response) : undefined;
  return ownStatus(error) ?? ofResponse ?? httpStatus(error.$metadata?.httpStatusCode);
}

function statusOfValue(value: ResponseLike): number | undefined {
  const status = ownStatus(value);
  return status !== undefined && isResponse(value) ? status : undefined;
}

/** A row of a webhook log may have every field of a response. What no row has is a client's functions. */
function isResponse(value: ResponseLike): boolean {
  const clientsFunction =
    value.arrayBuffer ?? // fetch, node-fetch, ky
    value.pipe ?? // node:http, got, superagent
    value.body?.pipe ?? // undici's request
    value.config?.validateStatus ?? // axios, gaxios
    [value.config?.transformResponse].flat()[0]; // axios with `validateStatus: null`
  return typeof clientsFunction === 'function' && 'headers' in value;
}

function ownStatus(holder: ResponseLike): number | undefined {
  return httpStatus(holder.status) ?? httpStatus(holder.statusCode);
}

function httpStatus(value: unknown): number | undefined {
  return typeof value === 'number' && value >= 100 && value <= 599 ? value : undefined;
}
