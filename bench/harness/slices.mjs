import { once } from 'node:events';

/** Waits while the other contenders run. A script that is started by hand has none. */
async function turn() {
  if (process.send === undefined) return;
  process.send('waiting');
  await once(process, 'message');
}

/**
 * Sums the figures of some slices of work, with the other contenders' slices between them. A shared machine's speed
 * swings twofold within seconds, and this way all of them meet the same swings.
 */
export async function inSlices(count, slice) {
  const sums = {};
  for (let done = 0; done < count; done++) {
    await turn();
    for (const [name, value] of Object.entries(await slice(done))) sums[name] = (sums[name] ?? 0) + value;
  }
  // What follows, such as checking, must not run beside another's last slice.
  await turn();
  return sums;
}
