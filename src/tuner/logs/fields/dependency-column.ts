import { bestColumns, columnsNamed } from './columns.ts';
import { hostOfUrl, isAddress } from './names.ts';

const TARGETS = ['target', 'backend', 'upstreamhost', 'serveraddress', 'destination'];
const URLS = ['url', 'uri', 'urlfull', 'requesturl', 'endpoint'];
const SERVICES = ['service', 'servicename'];
const HOSTS = ['host', 'hostname', 'authority'];
/** This many rows in a row with one host, and none with it later, are a stay on that host. */
const MIN_STAY = 20;

/** The column that most likely names the dependency in a table that has none by that name; -1 if none will do. */
export function guessDependencyColumn(headings: readonly string[], samplesOf: (column: number) => string[]): number {
  const filled = (column: number): boolean => samplesOf(column).some(Boolean);
  const hasUrls = (column: number): boolean => samplesOf(column).some(hostOfUrl);
  // Web servers call the client the host.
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

/** Hosts that follow one another are one dependency that moved. Apart, each would lose the outage of its move. */
function takeTurns(hosts: readonly string[]): boolean {
  const stays = hosts.filter((host, index) => host !== hosts[index - 1]);
  return stays.length > 2 && new Set(stays).size === stays.length && hosts.length >= stays.length * MIN_STAY;
}
