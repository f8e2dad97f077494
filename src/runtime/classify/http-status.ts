interface HasStatus {
  status?: unknown;
  statusCode?: unknown;
  response?: HasStatus | null;
}

const RESPONSE_KEYS = new Set(['status', 'statusCode', 'statusText', 'statusMessage', 'ok', 'body', 'data']);

/** The HTTP status of a value or a thrown error, where the common clients put it. */
export function statusOf(ok: boolean, result: unknown): number | undefined {
  if (typeof result !== 'object' || result === null) return undefined;
  try {
    return ok ? statusOfValue(result) : statusOfError(result);
  } catch {
    // Strict proxies and some getters throw when asked for a property that they lack.
    return undefined;
  }
}

function statusOfError(error: HasStatus): number | undefined {
  return ownStatus(error) ?? (error.response ? ownStatus(error.response) : undefined);
}

/** Only a response has a status. A row that merely has a `status` column is not one. */
function statusOfValue(value: HasStatus): number | undefined {
  const status = ownStatus(value);
  if (status === undefined) return undefined;
  return 'headers' in value || Object.keys(value).every((key) => RESPONSE_KEYS.has(key)) ? status : undefined;
}

function ownStatus(holder: HasStatus): number | undefined {
  return httpStatus(holder.status) ?? httpStatus(holder.statusCode);
}

function httpStatus(value: unknown): number | undefined {
  return typeof value === 'number' && value >= 100 && value <= 599 ? value : undefined;
}
