const K = 2;
const WINDOW_SECONDS = 120;

/** Client-side throttling from Google's SRE book: refuses the share (requests − K × accepts) / (requests + 1). */
export function sreThrottle(call, clock) {
  const seconds = [];
  const totals = { requests: 0, accepts: 0 };

  function forgetOld() {
    while (seconds[0]?.second <= clock.now() / 1000 - WINDOW_SECONDS) {
      const { requests, accepts } = seconds.shift();
      totals.requests -= requests;
      totals.accepts -= accepts;
    }
  }

  function count(name) {
    const second = Math.floor(clock.now() / 1000);
    if (seconds.at(-1)?.second !== second) seconds.push({ second, requests: 0, accepts: 0 });
    seconds.at(-1)[name]++;
    totals[name]++;
  }

  return async (work) => {
    forgetOld();
    if (Math.random() < (totals.requests - K * totals.accepts) / (totals.requests + 1)) {
      count('requests');
      throw new Error('Throttled');
    }
    // A call is counted as it ends. Counted as it starts, a healthy burst would look like so many rejections.
    try {
      await call(work);
      count('accepts');
    } finally {
      count('requests');
    }
  };
}
