import { at, NO_INSTANCE, type Trace } from '../base/trace.ts';
import { detached } from './fields/names.ts';
import { LogError } from './log-format.ts';

/** The most that a trace's column can number. */
const MAX_INSTANCES = 65_535;

/** Numbers the instances that call one dependency. */
export class InstanceNumbers {
  private readonly numbers = new Map<string, number>();

  numberOf(name: string | undefined, path: string): number {
    if (!name) return NO_INSTANCE;
    const known = this.numbers.get(name);
    if (known !== undefined) return known;
    if (this.numbers.size === MAX_INSTANCES) {
      const fix = 'give --instance-column the column that names each pod or process, or none';
      throw new LogError(`${path}: over ${MAX_INSTANCES} instances call one dependency; ${fix}`);
    }
    return this.numbers.set(detached(name), this.numbers.size + 1).size;
  }

  /** What a trace says of its instances. With only one, it needs no column. */
  finish({ instance }: Trace): Pick<Trace, 'instance' | 'instances'> {
    if (instance === undefined || this.numbers.size < 2) return { instance: undefined };
    return { instance, instances: runningAtOnce(instance, this.numbers.size) };
  }
}

/**
 * How many instances were running during the median call, taking each to run from its first call to its last. The most
 * at any time would count both the old and the new pods of a rolling deploy.
 */
function runningAtOnce(instance: Uint16Array, count: number): number {
  const lastCall = new Uint32Array(count + 1);
  for (let index = 0; index < instance.length; index++) lastCall[at(instance, index)] = index;
  const started = new Uint8Array(count + 1);
  const callsWhile = new Uint32Array(count + 1);
  let [running, calls] = [0, 0];
  for (let index = 0; index < instance.length; index++) {
    const number = at(instance, index);
    if (number === NO_INSTANCE) continue;
    if (!started[number]) running++;
    started[number] = 1;
    callsWhile[running] = at(callsWhile, running) + 1;
    calls++;
    if (lastCall[number] === index) running--;
  }
  let seen = 0;
  return callsWhile.findIndex((each) => {
    seen += each;
    return seen > calls / 2;
  });
}
