// How the tuner's reasons and reports write numbers.

/** A measured time, to three figures. */
export function showTime(ms: number): string {
  if (Number.isNaN(ms)) return 'unknown';
  const [size, unit] =
    ms < 999.5 ? [1, 'ms'] : ms < 180_000 ? [1000, 's'] : ms < 10_800_000 ? [60_000, 'min'] : [3_600_000, 'h'];
  return `${Number((ms / size).toPrecision(3))} ${unit}`;
}

/** A share as a percentage, to two figures. */
export function showShare(share: number): string {
  return `${Number((share * 100).toPrecision(2))}%`;
}

/** A count, with its noun if given. */
export function showCount(count: number, noun?: string): string {
  const number = count.toLocaleString('en-US');
  return noun === undefined ? number : `${number} ${noun}${count === 1 ? '' : 's'}`;
}
