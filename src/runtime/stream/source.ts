/** What a source of items may have. A Node stream has `on` and `destroy`, and a web stream has `getReader`. */
interface Shape {
  [Symbol.asyncIterator]?(): AsyncIterator<unknown>;
  [Symbol.iterator]?(): Iterator<unknown>;
  getReader?(): ReadableStreamDefaultReader<unknown>;
  on?(event: 'error', listener: (error: unknown) => void): unknown;
  destroy?(): unknown;
  cancel?(): unknown;
}

/** Whether `for await` can read a value. */
export function isIterable(value: unknown): boolean {
  const shape = value as Shape | null | undefined;
  return typeof (shape?.[Symbol.asyncIterator] ?? shape?.[Symbol.iterator]) === 'function';
}

/** Reads an iterable, and can close it even while a read is pending, which its iterator's `return` would wait for. */
export class Source {
  private readonly iterator: AsyncIterator<unknown> | Iterator<unknown>;
  private readonly nodeStream: Shape | undefined;
  private emitted: { readonly error: unknown } | undefined;
  private closing: Promise<unknown> | undefined;

  constructor(iterable: unknown) {
    const shape = iterable as Shape;
    this.iterator = iteratorOf(shape);
    if (typeof shape.on !== 'function' || typeof shape.destroy !== 'function') return;
    this.nodeStream = shape;
    // Closing a Node stream may make it emit an error, which would end the process if nothing listened.
    shape.on('error', (error) => {
      this.emitted ??= { error };
    });
  }

  async next(): Promise<IteratorResult<unknown>> {
    const result = await this.iterator.next();
    // A gRPC stream that fails ends as usual, and emits its error besides.
    if (result.done && this.emitted !== undefined) throw this.emitted.error;
    return result;
  }

  /** Closes it, once. The promise settles when it has cleaned up, and never rejects: nobody is left to tell. */
  close(): Promise<unknown> {
    const { iterator, nodeStream } = this;
    // Destroying a gRPC stream leaves its call running, so that is cancelled first.
    const steps = [() => nodeStream?.cancel?.(), () => nodeStream?.destroy?.(), () => iterator.return?.()];
    this.closing ??= Promise.allSettled(steps.map(async (step) => step()));
    return this.closing;
  }
}

function iteratorOf(shape: Shape): AsyncIterator<unknown> | Iterator<unknown> {
  if (typeof shape.getReader !== 'function') {
    return shape[Symbol.asyncIterator]?.() ?? (shape as Iterable<unknown>)[Symbol.iterator]();
  }
  const reader = shape.getReader();
  return {
    next: () => reader.read() as Promise<IteratorResult<unknown>>,
    return: () => reader.cancel().then(() => ({ done: true, value: undefined })),
  };
}
