import { bestColumns } from './columns.ts';

// The signs that a proxy answered a request itself. They are the same in its own log and in a table made from that.

/** Whether Envoy's response flags or response code details say that it answered from its cache, a route or a filter. */
export function envoyAnswered(flags: string, details: string): boolean {
  if (flags === '' && (details === '' || details === 'via_upstream')) return false;
  return (
    /\b(?:NR|NC|RFCF|NoRouteFound|NoClusterFound|ResponseFromCacheFilter)\b/.test(flags) ||
    /^(?:direct_response|cors_response|health_check_|rbac_access_denied|jwt_authn_access_denied|route_not_found|cache\.response_from_cache_filter)/.test(
      details,
    )
  );
}

/** Whether HAProxy's server and termination state say that it answered itself, or from a service such as `<CACHE>`. */
export function haproxyAnswered(server: string, state: string): boolean {
  // With no server, the states S and s mean that the backend had none available, and CQ or CC that the client left
  // while waiting for one.
  if (server === '<NOSRV>') return !/^[Ss]|^[Cc][QC]/.test(state);
  return state.startsWith('L') || /^<(?:CACHE|STATS|PROMEX|lua\.[^>]*)>$/.test(server);
}

/** Whether nginx's `$upstream_cache_status` says that the answer came from its cache. */
export function isFromCache(cacheStatus: string): boolean {
  return /^(?:HIT|STALE|UPDATING)$/i.test(cacheStatus);
}

/** Makes the test of whether a row is a proxy's own answer; `undefined` if no column of the table can tell. */
export function ownAnswerTest<Row>(
  headings: readonly string[],
  status: number,
  cell: (row: Row, column: number) => string,
): ((row: Row) => boolean) | undefined {
  const columns = [
    ['responseflags'],
    ['responsecodedetails'],
    ['server', 'servername', 'srvname'],
    ['terminationstate'],
    ['upstreamcachestatus'],
  ].map((names) => bestColumns([names], headings)[0] ?? -1);
  if (columns.every((column) => column === -1)) return undefined;
  const [flags = -1, details = -1, server = -1, state = -1, cache = -1] = columns;
  // Where the table has no termination state, a 503 stands for a backend with no server.
  const stateOf = (row: Row): string => cell(row, state) || (cell(row, status) === '503' ? 'S' : '');
  return (row) =>
    envoyAnswered(cell(row, flags), cell(row, details)) ||
    haproxyAnswered(cell(row, server), stateOf(row)) ||
    isFromCache(cell(row, cache));
}
