import { proxyPageAt } from '../../runtime/classify/proxy-pages.ts';

/** A request that writes, as far as proof is concerned. */
export interface Answered {
  readonly request: { readonly path: string };
  readonly target: string;
  readonly status: number | undefined;
  readonly contentType: string;
  readonly gotWebPage: boolean;
}

/** Why the responses to a write don't prove that it was applied, although the work may see only a 200. */
export interface MissingProof {
  /** The status to judge the attempt by. For a redirect that was followed, it is the redirect's own. */
  readonly status: number;
  /** False if the write was certainly not applied. */
  readonly mayBeApplied: boolean;
  readonly problem: string;
}

/** These ask for the same request at another address, so the first address has not applied it. */
const MOVED: ReadonlySet<number | undefined> = new Set([301, 307, 308]);

/** Whether a response sends the request on to another address. */
export function isMoved(status: number | undefined): boolean {
  return MOVED.has(status);
}

/** Looks through one attempt's write requests, in order, for an answer that may have come from a proxy in between. */
export function findMissingProof(requests: readonly Answered[]): MissingProof | undefined {
  let missing: MissingProof | undefined;
  for (const [index, request] of requests.entries()) {
    const later = requests.slice(index + 1);
    // The work sent this request again, and that answer is the one that counts.
    if (later.some(({ target }) => target === request.target)) continue;
    const found = missingProofOf(request, requests[index - 1], later.length > 0);
    if (found?.mayBeApplied) return found;
    missing ??= found;
  }
  return missing;
}

function missingProofOf(
  answer: Answered,
  previous: Answered | undefined,
  isFollowed: boolean,
): MissingProof | undefined {
  const { status } = answer;
  const movedBy =
    isMoved(previous?.status) && pathOf(answer) !== pathOf(previous as Answered) ? previous?.status : undefined;
  if (movedBy !== undefined && proxyPageAt(answer.request.path) !== undefined) {
    return { status: movedBy, mayBeApplied: false, problem: 'it was redirected to a login or maintenance page' };
  }
  if (status === undefined || status >= 400) return undefined;
  if (isMoved(status)) {
    return isFollowed ? undefined : { status, mayBeApplied: false, problem: 'it was redirected, and not sent on' };
  }
  const unproven = (by: number, problem: string): MissingProof => ({
    status: by,
    mayBeApplied: true,
    problem: `${problem}, which doesn't show that it was applied`,
  });
  if (status >= 300) return unproven(status, 'it was answered with a redirect');
  if (movedBy !== undefined && (answer.gotWebPage || (status === 200 && !/json|xml/i.test(answer.contentType)))) {
    return unproven(movedBy, 'it was redirected to something other than an API');
  }
  return answer.gotWebPage ? unproven(status, 'it was answered with a web page') : undefined;
}

/** Without the query and a trailing slash. A redirect that only adds the slash leads to the same handler. */
function pathOf({ request }: Answered): string {
  return request.path.replace(/\/?(?:\?.*)?$/s, '');
}

/** A request was turned away unread, for a reason that passes: credentials, the wrong server, or TLS early data. */
export function isTurnedAway(status: number | undefined): boolean {
  return status === 401 || status === 407 || status === 421 || status === 425;
}
