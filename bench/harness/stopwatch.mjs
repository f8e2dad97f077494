/** Starts timing. The function that it returns gives the time since, and the CPU time of all this process's threads. */
export function stopwatch() {
  const cpuBefore = process.cpuUsage();
  const beganMs = performance.now();
  return () => {
    const wallNs = (performance.now() - beganMs) * 1e6;
    const { user, system } = process.cpuUsage(cpuBefore);
    return { wallNs, cpuNs: (user + system) * 1000 };
  };
}
