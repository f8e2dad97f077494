import { subscribe } from 'node:diagnostics_channel';

/** Keeps the most sockets that this process has had open each way, and the most memory that it has had resident. */
export function watchPeaks() {
  const peaks = { inbound: 0, outbound: 0, residentMb: 0 };
  for (const [way, channel] of Object.entries({ inbound: 'net.server.socket', outbound: 'net.client.socket' })) {
    let open = 0;
    subscribe(channel, ({ socket }) => {
      peaks[way] = Math.max(peaks[way], ++open);
      socket.once('close', () => open--);
    });
  }
  setInterval(() => {
    peaks.residentMb = Math.max(peaks.residentMb, process.memoryUsage.rss() / 1e6);
  }, 100);
  return peaks;
}
