import { readText } from '../../config/yaml-file.ts';
import { effective } from './config/inheritance.ts';
import { LAYOUT } from './layout.ts';
import { Draft, type SpringFile } from './patch/draft.ts';
import { isBlockPinned } from './patch/instance-edits.ts';
import { propertyOf, whyHeld } from './patch/pins.ts';

/** An instance's values that a patch leaves alone, since they are pinned or come from a placeholder, by their keys. */
export function heldValues(file: SpringFile, name: string): Map<string, string> {
  const draft = new Draft(file, readText(file.path));
  const { configuration } = draft;
  const held = (['circuitbreaker', 'bulkhead', 'timelimiter'] as const).flatMap((module) => {
    const isAllPinned = isBlockPinned(draft, module, name);
    return [...effective(configuration.modules[module], name).settings].flatMap(([key, setting]) => {
      const property = LAYOUT.chooses(key) ? propertyOf(configuration, setting, key) : undefined;
      return property && (isAllPinned || whyHeld(draft, property)) ? [[key, property.text] as const] : [];
    });
  });
  return new Map(held);
}
