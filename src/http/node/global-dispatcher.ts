/** Where undici keeps the global dispatcher: from version 8, and before. */
const SLOTS = [Symbol.for('undici.globalDispatcher.2'), Symbol.for('undici.globalDispatcher.1')] as const;

const inSlot = (slot: symbol): object | undefined => Reflect.get(globalThis, slot);

/** What was there when Switchgear was loaded. */
const atStart = SLOTS.map(inSlot);

/** The dispatcher that the application has chosen for every `fetch`, such as a proxy's or a mock, if there is one. */
export function chosenGlobalDispatcher(): object | undefined {
  const current = SLOTS.map(inSlot);
  const changed = current.find((each, index) => each !== atStart[index]);
  const first = current.find((each) => each !== undefined);
  return changed ?? (first?.constructor.name === 'Agent' ? undefined : first);
}
