import { bestColumns, columnsNamed } from './columns.ts';
import { hostOfUrl, isAddress } from './names.ts';

const TARGETS = ['target', 'backend', 'upstreamhost', 'serveraddress', 'destination'];
const URLS = ['url', 'uri', 'urlfull', 'requesturl', 'endpoint'];
const SERVICES = ['service', 'servicename'];
const HOSTS = ['vhost', 'host', 'hostname', 'authority'];
/** The least average number of consecutive rows on each host for `takeTurns` to hold. */
const MIN_STAY = 20;

/** The column that most likely names the dependency in a table that has none by that name; -1 if none will do. */
export function guessDependencyColumn(headings: readonly string[], samplesOf: (column: number) => string[]): number {
  const filled = (column: number): boolean => samplesOf(column).some(Boolean);
  const hasUrls = (column: number): boolean => samplesOf(column).some(hostOfUrl);
  // In a web server's log, `host` may be the client, so a column of IP addresses is not used.
  const hasHosts = (column: number): boolean => {
    const hosts = samplesOf(column);
    return filled(column) && !hosts.some(isAddress) && !takeTurns(hosts);
  };
  return (
    columnsNamed(TARGETS, headings).find(filled) ??
    bestColumns([URLS], headings).find(hasUrls) ??
    columnsNamed(SERVICES, headings).find(filled) ??
    columnsNamed(HOSTS, headings).find(hasHosts) ??
    -1
  );
}

/**
 * Whether each host appears in one unbroken run of rows. That is one dependency that moved from host to host, and
 * splitting it by host would hide the outage of each move.
 */
function takeTurns(hosts: readonly string[]): boolean {
  const stays = hosts.filter((host, index) => host !== hosts[index - 1]);
  return stays.length > 2 && new Set(stays).size === stays.length && hosts.length >= stays.length * MIN_STAY;
}
