import { isPromise } from 'node:util/types';
import { quote } from '../../config/fields.ts';
import type { CallResult, Classify } from '../../config/options.ts';
import type { Diagnosis, Verdict } from '../../core/verdict.ts';

const VERDICTS = "'success', 'failure' or 'ignored'";

/** Asks the user's `classify`. It throws what that throws, and a `TypeError` if the answer makes no sense. */
export function askClassify(classify: Classify, result: CallResult): Verdict | Diagnosis | undefined {
  const answer: unknown = classify(result);
  if (answer === undefined || isVerdict(answer)) return answer;
  if (isPromise(answer)) answer.catch(() => {});
  const fix = faultOf(answer);
  if (fix !== undefined) throw new TypeError(`It returned ${quote(answer)}; ${fix}`);
  return answer as Diagnosis;
}

function isVerdict(value: unknown): value is Verdict {
  return value === 'success' || value === 'failure' || value === 'ignored';
}

/** How to make a diagnosis of an answer, or undefined if it is one. */
function faultOf(answer: unknown): string | undefined {
  const { verdict, throttled, retryAfterMs, ...others } = Object(answer) as Record<string, unknown>;
  if (!isVerdict(verdict)) return `return ${VERDICTS}, an object with such a verdict, or undefined`;
  if (Object.keys(others).length > 0) return 'give only verdict, throttled and retryAfterMs';
  if (throttled !== undefined && typeof throttled !== 'boolean') return 'give throttled as true or false';
  if (throttled && verdict !== 'failure') return "give a throttled call the verdict 'failure'";
  const isWait = retryAfterMs === undefined || (Number.isFinite(retryAfterMs) && (retryAfterMs as number) >= 0);
  return isWait ? undefined : 'give retryAfterMs as milliseconds, from 0';
}
