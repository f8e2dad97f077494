const TIME = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });
const DAY = new Intl.DateTimeFormat('en-GB', { day: 'numeric', month: 'short' });
const ZONE = new Intl.DateTimeFormat('en-GB', { timeZoneName: 'short' });

/** A moment on the reader's clock, with its day unless that is the same as at `now`. */
export function timeOf(epochMs: number, now: number = epochMs): string {
  const isToday = new Date(epochMs).toDateString() === new Date(now).toDateString();
  return `${isToday ? '' : `${DAY.format(epochMs)} `}${TIME.format(epochMs)}`;
}

/** The reader's time zone, which all times on the page are in. */
export function zoneAt(epochMs: number): string {
  return ZONE.formatToParts(epochMs).find(({ type }) => type === 'timeZoneName')?.value ?? '';
}
