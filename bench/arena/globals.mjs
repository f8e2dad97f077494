/** Puts the global timers and `Date.now` on a virtual clock, and seeds `Math.random`, until `run` has settled. */
export async function withVirtualGlobals(clock, random, run) {
  function setInterval(wake, everyMs) {
    let timer;
    function tick() {
      timer = clock.after(everyMs, tick);
      wake();
    }
    timer = clock.after(everyMs, tick);
    return { cancel: () => timer.cancel(), unref() {} };
  }

  const cancel = (timer) => timer?.cancel();
  const replacements = [
    [globalThis, 'setTimeout', (wake, delayMs) => clock.after(delayMs, wake)],
    [globalThis, 'setInterval', setInterval],
    [globalThis, 'clearTimeout', cancel],
    [globalThis, 'clearInterval', cancel],
    [Date, 'now', () => clock.originMs + Math.floor(clock.now())],
    [Math, 'random', random.next],
    // Stack traces would take most of a run's time.
    [Error, 'stackTraceLimit', 0],
  ];
  const originals = replacements.map(([owner, name]) => [owner, name, owner[name]]);
  for (const [owner, name, value] of replacements) owner[name] = value;
  try {
    return await run();
  } finally {
    for (const [owner, name, value] of originals) owner[name] = value;
  }
}
