import type { Diagnosis } from '../core/verdict.ts';
import { diagnosisOf, type Fault, type Shape } from './fault.ts';
import { CLIENTS } from './table.ts';

/** How many errors deep a client's own may be wrapped. It also ends a chain that loops. */
const MAX_DEPTH = 8;

/** What an error says of the call. `answered` is false if the client refused the call without sending it. */
export interface ErrorDiagnosis extends Diagnosis {
  readonly answered?: boolean;
}

/** What an error of a well-known client says of the call, or undefined if no such client made it. */
export function diagnose(error: unknown): ErrorDiagnosis | undefined {
  const fault = faultOf(error);
  if (fault === undefined) return undefined;
  return fault.unsent ? { ...diagnosisOf(fault), answered: false } : diagnosisOf(fault);
}

/** The fault of the outermost error of a well-known client in an error's chain of causes. It never throws. */
export function faultOf(error: unknown): Fault | undefined {
  try {
    let link = error;
    for (let depth = 0; depth < MAX_DEPTH && isObject(link) && !isSwitchgears(link); depth++) {
      for (const client of CLIENTS) {
        const fault = client.faultOf(link);
        if (fault !== undefined) return fault;
      }
      // Sequelize keeps the driver's error in `original`, and TypeORM in `driverError`.
      link = link.cause ?? link.original ?? link.driverError;
    }
  } catch {
    // Strict proxies and some getters throw when asked for a property that they lack.
  }
  return undefined;
}

function isObject(value: unknown): value is Shape {
  return typeof value === 'object' && value !== null;
}

/** The cause of one of our own errors tells of another call: one to another dependency, or one before the write. */
function isSwitchgears({ code, dependency }: Shape): boolean {
  return code === 'NOT_SENT' || (typeof code === 'string' && typeof dependency === 'string');
}
