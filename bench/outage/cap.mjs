/** Lets a handler work on `max` requests at once, as a proxy or a pool of workers would. The rest wait their turn. */
export function capped(handle, max) {
  const waiting = new Set();
  let active = 0;

  async function work() {
    active++;
    for (const response of waiting) {
      waiting.delete(response);
      await handle(response.req, response);
    }
    active--;
  }

  return (_, response) => {
    // A request whose user has left gives up its place in the line.
    waiting.add(response.on('close', () => waiting.delete(response)));
    if (active < max) work();
  };
}
