import { fork } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { summarise } from '../summarise.mjs';

/** Starts one contender. `pause` resolves when it next waits for a turn, or has ended. */
function launch(script, id, contender) {
  const child = fork(script, [id, contender], { stdio: ['ignore', 'pipe', 'inherit', 'ipc'], timeout: 180_000 });
  const printed = text(child.stdout);
  const ended = once(child, 'exit').then(([code, signal]) => {
    if (code !== 0) throw new Error(`${contender} ended in ${id} with ${signal ?? code}`);
    return 'ended';
  });
  return { contender, child, printed, pause: () => Promise.race([once(child, 'message'), ended]) };
}

/** One round: only one contender runs at any moment. Those that measure in slices take turns, slice by slice. */
async function round(script, id, contenders) {
  const all = [];
  const waiting = [];
  for (const contender of contenders) {
    all.push(launch(script, id, contender));
    if ((await all.at(-1).pause()) !== 'ended') waiting.push(all.at(-1));
  }
  for (let next = waiting.shift(); next !== undefined; next = waiting.shift()) {
    next.child.send('go');
    if ((await next.pause()) !== 'ended') waiting.push(next);
  }
  return Promise.all(all.map(async ({ contender, printed }) => [contender, JSON.parse(await printed)]));
}

/** Runs each contender in a new process in each round. Gives `figure(contender, name)`: a summary, if it ran. */
export async function measureCase(script, { id, contenders }, rounds) {
  const samples = new Map(contenders.map((contender) => [contender, []]));
  for (let count = 0; count < rounds; count++) {
    // The order rotates, so that none always runs in the wake of the same other.
    const order = contenders.map((_, turn) => contenders[(count + turn) % contenders.length]);
    for (const [contender, figures] of await round(script, id, order)) samples.get(contender).push(figures);
  }
  return (contender, name) => {
    if (!samples.has(contender)) return undefined;
    const { median, text } = summarise(samples.get(contender).map((figures) => figures[name]));
    return { median, text: rounds === 1 ? String(median) : text };
  };
}
