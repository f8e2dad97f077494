import type { Setting } from '../config/binding.ts';
import type { Configuration } from '../config/configuration.ts';
import { type Property, relaxed } from '../config/property.ts';
import type { Draft } from './draft.ts';

const PIN_ABOVE = /^\s*[#!]\s*pinned\b/i;
const PIN_BESIDE = /\s#.*(?<!not )\bpinned\b/i;
const COMMENT = /^\s*[#!]/;

/** The property that a setting was read from. */
export function propertyOf(
  { environment }: Configuration,
  { at }: Pick<Setting, 'at'>,
  key: string,
): Property | undefined {
  return environment.sources
    .flat()
    .find(({ elements }) => elements.at(-1)?.at === at && elements.at(-1)?.id === relaxed(key));
}

/** Whether `# pinned` is beside this line, or among the comments just above it, as a `.properties` file needs. */
export function isPinned(draft: Draft, { file, line }: Property['at']): boolean {
  const lines = draft.linesOf(file);
  let first = line - 1;
  while (first > 0 && COMMENT.test(lines[first - 1] ?? '')) first--;
  return PIN_BESIDE.test(lines[line - 1] ?? '') || lines.slice(first, line - 1).some((each) => PIN_ABOVE.test(each));
}

/** Whether a property is held for its placeholder alone. */
export function isOnlyPlaceholder(draft: Draft, property: Property): boolean {
  return !isPinned(draft, property.at) && whyHeld(draft, property) !== undefined;
}

/** Why a property must stay as it is, as a clause; `undefined` if it need not. */
export function whyHeld(draft: Draft, property: Property): string | undefined {
  const { at, text, elements } = property;
  const key = elements.at(-1)?.raw;
  if (isPinned(draft, at)) return `${key} is pinned`;
  const [placeholder, name] = /\$\{([\w.[\]-]*)|@[\w.-]+@/.exec(text) ?? [];
  if (placeholder === undefined) return undefined;
  return `${key} comes from the placeholder ${name === undefined ? placeholder : `\${${name}}`}`;
}
