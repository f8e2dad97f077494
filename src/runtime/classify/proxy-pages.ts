const LOGIN = /(?:^|[/._-])(?:log-?[io]n|sign[_-]?in|sso|saml2?|authorize)(?:$|[/._-])/i;
const MAINTENANCE = /(?:^|[/._-])maintenance(?:$|[/._-])/i;

/** What a redirect's target seems to be, if it is one of the pages that proxies send requests to. The query is ignored. */
export function proxyPageAt(path: string): 'login' | 'maintenance' | undefined {
  const bare = path.replace(/[?#].*/s, '');
  if (LOGIN.test(bare)) return 'login';
  return MAINTENANCE.test(bare) ? 'maintenance' : undefined;
}
