import { Schedule, type Scheduled, UNSCHEDULED } from './schedule.ts';

/** An entry of a timetable, which keeps its books in these fields too. Start them undefined. */
export interface Timetabled extends Scheduled {
  earlier: Timetabled | undefined;
  later: Timetabled | undefined;
}

/** The `position` of an entry that is in the list. */
const LISTED = -2;

/**
 * A schedule for entries that mostly come in the order in which they fall due, as calls with one timeout do. Those join a
 * linked list, and only the others pay for the heap. The heap showed in the profile with 100 calls in flight.
 * Of two entries that are due at one time, the list's comes first.
 */
export class Timetable<Entry extends Timetabled> {
  private readonly others = new Schedule<Entry>();
  private head: Timetabled | undefined;
  private tail: Timetabled | undefined;

  /** The entry that is due first. */
  get first(): Entry | undefined {
    const [listed, other] = [this.head as Entry | undefined, this.others.first];
    return other === undefined || (listed !== undefined && listed.dueAtMs <= other.dueAtMs) ? listed : other;
  }

  /** Adds an entry, or moves it to a new time. */
  set(entry: Entry, dueAtMs: number): void {
    if (entry.position === LISTED) this.delete(entry);
    const { tail } = this;
    if (entry.position !== UNSCHEDULED || (tail !== undefined && dueAtMs < tail.dueAtMs)) {
      this.others.set(entry, dueAtMs);
      return;
    }
    entry.dueAtMs = dueAtMs;
    entry.position = LISTED;
    entry.earlier = tail;
    if (tail === undefined) this.head = entry;
    else tail.later = entry;
    this.tail = entry;
  }

  /** Drops an entry, if it is here. */
  delete(entry: Entry): void {
    if (entry.position !== LISTED) {
      this.others.delete(entry);
      return;
    }
    const { earlier, later } = entry;
    if (earlier === undefined) this.head = later;
    else earlier.later = later;
    if (later === undefined) this.tail = earlier;
    else later.earlier = earlier;
    entry.position = UNSCHEDULED;
    entry.earlier = undefined;
    entry.later = undefined;
  }

  /** Drops and returns the first entry if it is due by `nowMs`. */
  takeDue(nowMs: number): Entry | undefined {
    const { first } = this;
    if (first === undefined || first.dueAtMs > nowMs) return undefined;
    this.delete(first);
    return first;
  }
}
