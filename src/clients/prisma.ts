import { type Client, codeTable, type Fault, type FaultKind, type Shape, shapeOf } from './fault.ts';
import { mysql } from './mysql.ts';
import { kindOfSqlState } from './postgres.ts';

const CODES = codeTable({
  unauthenticated: 'P1000',
  forbidden: 'P1010',
  missing: 'P2001 P2015 P2018 P2025',
  conflict: 'P2002',
  contention: 'P2034',
  invalid: `P2000 P2003 P2004 P2005 P2006 P2007 P2008 P2009 P2011 P2012 P2013 P2014 P2016 P2017 P2019 P2020 P2021 P2022
    P2023 P2026 P2029 P2030 P2033 PrismaClientValidationError`,
});

/** Prisma Client. */
export const prisma: Client = {
  systems: /^prisma$/,
  ownCodes: /^(?:P[12]\d{3}|PrismaClientValidationError)$/,
  kindOf(code, { message = '' }): FaultKind | undefined {
    if (!prisma.ownCodes.test(code)) return undefined;
    return CODES.get(code) ?? faultOfDatabase({ code: /Code: `(\w+)`/.exec(message)?.[1] })?.kind ?? 'failed';
  },
  faultOf(error): Fault | undefined {
    const { name, clientVersion, meta } = error;
    // An error at a transaction's commit comes straight from the driver adapter.
    if (name === 'DriverAdapterError') return faultOfDatabase(shapeOf(error.cause));
    if (typeof clientVersion !== 'string') return undefined;
    const code = String(error.code ?? error.errorCode ?? name);
    const kind = CODES.get(code);
    if (kind !== undefined) return { kind, code, unsent: name === 'PrismaClientValidationError' };
    // For a raw query, and for an error that Prisma has no code for, the database's own code is passed on.
    const { driverAdapterError } = shapeOf(meta);
    return faultOfDatabase(shapeOf(shapeOf(driverAdapterError).cause ?? meta ?? error)) ?? { kind: 'failed', code };
  },
};

function faultOfDatabase(error: Shape): Fault | undefined {
  const code = String(error.originalCode ?? error.code);
  const message = String(error.originalMessage ?? error.message);
  const kind = kindOfSqlState(code, message) ?? mysql.kindOf(code, {});
  return kind && { kind, code };
}
