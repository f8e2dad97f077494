import { Dispatcher } from 'undici';
import { type Dispatch, GUARDED_DISPATCHER } from '../engine.ts';

/** A dependency's `dispatcher`: all of undici's methods, on top of a guarded `dispatch`. */
export class Route extends Dispatcher {
  readonly [GUARDED_DISPATCHER] = true;
  private readonly via: Dispatch;

  constructor(via: Dispatch) {
    super();
    this.via = via;
  }

  override dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    return this.via.dispatch(options, handler);
  }

  // The dependency owns the pool, so an SDK that tidies up its dispatcher must not close it for everyone.
  override async close(callback?: () => void): Promise<void> {
    callback?.();
  }

  override async destroy(...args: unknown[]): Promise<void> {
    await this.close(args.find((arg): arg is () => void => typeof arg === 'function'));
  }
}
