export const DEPENDENCIES = 10_000;
const contenders = ['switchgear', 'opossum', 'cockatiel'];

const FIGURES = [
  { name: 'unusedBytes', label: 'Bytes each, never called' },
  { name: 'usedBytes', label: 'Bytes each, after one call' },
  { name: 'cpuUsPerSecond', label: 'CPU of all, µs a second' },
];

/** What dependencies cost while nobody calls them. */
export const idle = {
  name: 'idle',
  script: new URL('measure.mjs', import.meta.url),
  heading: `${DEPENDENCIES.toLocaleString('en')} idle dependencies, counting the heap and ArrayBuffers:`,
  columns: ['Case', 'Switchgear', 'opossum 10', 'cockatiel 4', 'Ratio to the best peer'],
  cases: [{ id: 'dependencies', contenders }],
  rows: (_, figure) =>
    FIGURES.map(({ name, label }) => {
      const [ours, ...peers] = contenders.map((contender) => figure(contender, name));
      const ratio = ours?.median / Math.min(...peers.map((peer) => peer?.median));
      const shown = Number.isFinite(ratio) ? ratio.toFixed(2) : undefined;
      return [label, ours, ...peers, shown];
    }),
};
