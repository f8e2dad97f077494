import { knownValue } from '../../../lint/rule.ts';
import { effective, factOf, WAIT_KEYS } from '../config/inheritance.ts';
import { MODULES } from '../config/keys.ts';
import { resolveText } from '../config/placeholders.ts';
import type { Property } from '../config/property.ts';
import { LAYOUT } from '../layout.ts';
import { TUNED_MODULES } from './changes.ts';
import type { Draft } from './draft.ts';
import { clientTimeoutProperty, isBlockPinned } from './instance-edits.ts';
import { isOnlyPlaceholder, propertyOf, whyHeld } from './pins.ts';
import { valueText } from './spelling.ts';

/** A value that a patch leaves alone. */
export interface HeldValue {
  readonly key: string;
  /** As Spring would read it, with any placeholder filled in. */
  readonly text: string;
  /** Why it stays, as a clause, unless that is only for the sake of its block or its wait. */
  readonly reason: string | undefined;
  /** Whether a pin or a placeholder holds it, be it its own or its wait's. */
  readonly why: 'pinned' | 'placeholder';
}

const WAIT = 'waitDurationInOpenState';

/** The values of an instance, its own or inherited, that are pinned or come from a placeholder. */
export function heldValues(draft: Draft, name: string): HeldValue[] {
  const { configuration } = draft;
  const whyOf = (property: Property | undefined): HeldValue['why'] =>
    property && isOnlyPlaceholder(draft, property) ? 'placeholder' : 'pinned';
  const ofModules = TUNED_MODULES.flatMap((module) => {
    const bound = configuration.modules[module];
    const values = effective(bound, name);
    const propertyFor = (key: string): Property | undefined => {
      const setting = values.settings.get(key);
      return setting && propertyOf(configuration, setting, key);
    };
    const reasonFor = (key: string): string | undefined => {
      const property = propertyFor(key);
      return property && whyHeld(draft, property);
    };
    const isWhole = isBlockPinned(draft, module, name);
    // Back-off can be changed only in the block that has the wait, and a shared block is never edited.
    const keepsShape = reasonFor(WAIT) !== undefined && !bound.instances.get(name)?.settings.has(WAIT);
    return Object.keys(MODULES[module].keys).flatMap((key) => {
      const reason = reasonFor(key);
      const stays = reason !== undefined || isWhole || (keepsShape && WAIT_KEYS.includes(key));
      const value = knownValue(factOf(values, key)) ?? (key === 'enableExponentialBackoff' ? false : undefined);
      const isTuned = LAYOUT.chooses(key) && value !== undefined && typeof value !== 'object';
      const why = whyOf(isWhole ? undefined : propertyFor(reason === undefined ? WAIT : key));
      return stays && isTuned ? [{ key, text: valueText(key, value), reason, why }] : [];
    });
  });
  const ofClient = (['connect', 'read'] as const).flatMap((phase) => {
    const property = clientTimeoutProperty(draft, name, phase);
    const reason = property && whyHeld(draft, property);
    const resolved = resolveText(property?.text ?? '', configuration.environment);
    return reason && 'text' in resolved
      ? [{ key: `${phase}Timeout`, text: resolved.text, reason, why: whyOf(property) }]
      : [];
  });
  return [...ofModules, ...ofClient];
}
