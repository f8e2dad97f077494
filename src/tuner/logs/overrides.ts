import { isAddress, namerOf, publicValues } from './fields/names.ts';
import { statedVerdicts } from './fields/statuses.ts';
import { type LoggedCall, type LogOptions, type LogText, NO_COLUMN } from './log-format.ts';
import { NamedField } from './named-field.ts';

/** Applies the flags that overrule what a format says of one file's calls. A table's reader picks its columns itself. */
export class Overrides {
  private readonly dependency: NamedField | undefined;
  private readonly operation: NamedField | undefined;
  private readonly instance: NamedField | undefined;
  private readonly stated: ReturnType<typeof statedVerdicts>;
  private readonly options: LogOptions;
  private readonly any: boolean;
  private readonly flagMattered: LogText['flagMattered'];

  constructor(options: LogOptions, { path, flagMattered }: LogText) {
    const { name, dependencyColumn: dependency, operationColumn: operation, instanceColumn: instance } = options;
    if (dependency !== undefined && name === undefined)
      this.dependency = new NamedField('--dependency-column', dependency, path, namerOf(dependency, path));
    if (operation !== undefined && operation !== NO_COLUMN)
      this.operation = new NamedField(
        '--operation-column',
        operation,
        path,
        publicValues(operation, 'operation', path),
      );
    if (instance !== undefined && instance !== NO_COLUMN)
      this.instance = new NamedField('--instance-column', instance, path);
    this.stated = statedVerdicts(options);
    this.options = options;
    this.flagMattered = flagMattered;
    this.any = this.stated.size > 0 || (dependency ?? operation ?? instance) !== undefined;
  }

  /** The call as the flags have it. */
  apply(logged: LoggedCall): LoggedCall {
    const { fields, status } = logged;
    if (!this.any) return logged;
    const outcome = (status && this.stated.get(status.toLowerCase())) || logged.outcome;
    if (fields === undefined) return outcome === logged.outcome ? logged : { ...logged, outcome };
    const call = { ...logged, outcome };
    if (this.dependency !== undefined) {
      call.dependency = this.dependency.textIn(fields);
      // Addresses that the user chose are no longer a doubt to warn of.
      if (call.dependency !== logged.dependency || isAddress(call.dependency)) this.flagMattered('dependencyColumn');
      // When calls are grouped by key, each key is a dependency with a breaker and a whole bulkhead, so drop the key.
      if (call.dependency === call.key) call.key = undefined;
    }
    if (this.options.operationColumn !== undefined) {
      call.operation = this.operation?.textIn(fields);
      call.ownOperation &&= call.operation === logged.operation;
      if ((call.operation || '') !== (logged.operation || '')) this.flagMattered('operationColumn');
    }
    if (this.options.instanceColumn !== undefined) {
      call.instance = this.instance?.textIn(fields);
      if ((call.instance || '') !== (logged.instance || '')) this.flagMattered('instanceColumn');
    }
    return call;
  }

  /** Whether `--success` or `--failure` names the call's status. */
  names({ status }: LoggedCall): boolean {
    return status !== undefined && this.stated.has(status.toLowerCase());
  }

  /** Throws if a flag names a field that no call had. */
  check(): void {
    for (const field of [this.dependency, this.operation, this.instance]) field?.check();
  }
}
