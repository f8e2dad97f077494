/** Work that does next to nothing, and counts its runs. Its `instead`, while set, is given the signal and answers for it. */
export function countedWork(readsSignal) {
  const state = { runs: 0, signalsRead: 0, instead: undefined };
  let lastSignal;

  const plain = async () => {
    state.runs++;
    return state.instead === undefined ? 'live' : state.instead();
  };
  const reading = async ({ signal }) => {
    state.runs++;
    // A signal that calls share would be cheaper, and could not stop one of them alone.
    if (signal !== lastSignal && signal.aborted === false) state.signalsRead++;
    lastSignal = signal;
    return state.instead === undefined ? 'live' : state.instead(signal);
  };
  return { state, work: readsSignal ? reading : plain };
}
