import {
  isThrottlingCode,
  isThrottlingGrpcStatus,
  outcomeOfCode,
  outcomeOfGrpcStatus,
} from '../../../clients/logged-code.ts';
import type { Outcome } from '../../../core/verdict.ts';
import type { LogOptions, Unreadable } from '../log-format.ts';
import { bestColumns } from './columns.ts';
import { GRPC_STATUS_KEY } from './grpc-status.ts';
import {
  flagsSayCallerLeft,
  isHttpStatus,
  saysCallerLeft,
  statedVerdicts,
  stateSaysCallerLeft,
  statusReader,
} from './statuses.ts';

const ERROR_NAMES = [['error', 'err', 'errorcode', 'errcode', 'errortype', 'errormessage', 'errmessage', 'exception']];
const BLANK = /^(?:|-|0|null|none|false|n\/a)$/i;
/** An error's first word, after the number that grpc-js puts before it. */
const CODE = /^(?:\d\d? )?(\w+)/;

/** The columns that hold a gRPC status, besides the status column itself. */
export function grpcColumns(headings: readonly string[], status: number): number[] {
  return headings.flatMap((heading, column) => (column !== status && GRPC_STATUS_KEY.test(heading) ? [column] : []));
}

/**
 * Makes the reader of a row's outcome, from its status in `column` and the columns that may tell more. A call that got
 * no answer often has no status, and its error in a column of its own. With no status column, only that error fails it.
 */
export function outcomeReader<Row>(
  headings: readonly string[],
  column: number,
  options: LogOptions,
  cell: (row: Row, column: number) => string,
): (row: Row) => Outcome | Unreadable {
  const read = statusReader(headings[column] ?? '', options);
  const stated = statedVerdicts(options);
  const errors = bestColumns(ERROR_NAMES, headings);
  const [grpc] = grpcColumns(headings, column);
  const isMicrometer = bestColumns([['outcome', 'exception']], headings).some((each) => each !== column);
  const [flags = -1] = bestColumns([['responseflags']], headings);
  const [state = -1] = bestColumns([['terminationstate']], headings);
  // A proxy's log that was exported as a table has a 0, a -1 or an error's status beside these.
  const callerLeft = (row: Row, status: string): boolean =>
    stateSaysCallerLeft(cell(row, state)) ||
    (grpc !== undefined && outcomeOfGrpcStatus(cell(row, grpc)) === 'cancelled') ||
    (!isHttpStatus(status) &&
      (flagsSayCallerLeft(cell(row, flags)) || errors.some((each) => saysCallerLeft(cell(row, each)))));

  return (row) => {
    const status = cell(row, column);
    const outcome = column === -1 ? undefined : read(status);
    if (outcome === 'success') return outcome;
    if (outcome !== undefined && stated.has(status.toLowerCase())) return outcome;
    if (callerLeft(row, status)) return 'cancelled';
    const told = errors.map((each) => cell(row, each)).filter((text) => !BLANK.test(text));
    if (isMicrometer && status === 'CLIENT_ERROR' && typeof outcome !== 'string')
      return errors.length > 0 && told.length === 0 ? 'cancelled' : 'failure';
    if (told.length === 0) return outcome ?? 'success';
    if (outcome === undefined) return outcomeOfErrors(told, undefined) ?? 'failure';
    if (typeof outcome !== 'string' && !BLANK.test(status)) return outcome;
    if (!isHttpStatus(status))
      return outcomeOfErrors(told, undefined) ?? (typeof outcome === 'string' ? outcome : 'failure');
    // AWS throttles with a 400.
    return (outcome === 'ignored' ? outcomeOfErrors(told, Number(status) || undefined) : undefined) ?? outcome;
  };
}

/** Makes the test of whether a failed row was throttled, going by its gRPC status or its error's code. */
export function throttlingReader<Row>(
  headings: readonly string[],
  column: number,
  cell: (row: Row, column: number) => string,
): (row: Row) => boolean {
  const grpc = [...grpcColumns(headings, column), ...(/grpc/i.test(headings[column] ?? '') ? [column] : [])];
  const coded = [column, ...bestColumns(ERROR_NAMES, headings)];
  return (row) => {
    const status = Number(cell(row, column)) || undefined;
    const saysSo = (message: string): boolean =>
      /[a-z]/i.test(message) && isThrottlingCode(CODE.exec(message)?.[1] ?? '', { message, status });
    return (
      grpc.some((each) => isThrottlingGrpcStatus(cell(row, each))) || coded.some((each) => saysSo(cell(row, each)))
    );
  };
}

function outcomeOfErrors(errors: readonly string[], status: number | undefined): Outcome | undefined {
  return errors.map((message) => outcomeOfCode(CODE.exec(message)?.[1] ?? '', { message, status })).find(Boolean);
}
