/**
 * Makes `instanceof` recognise an error class across builds. The package holds several copies of each class (ESM,
 * CommonJS, and the build of the tuner and the command), so each copy's prototype is marked with one global symbol.
 */
export function brandAcrossBuilds(errorClass: { readonly prototype: Error }, name: string): void {
  const brand = Symbol.for(`switchgear.${name}`);
  Object.defineProperty(errorClass.prototype, brand, { value: true });
  Object.defineProperty(errorClass, Symbol.hasInstance, {
    value(this: unknown, value: unknown): boolean {
      // A subclass inherits this method, and must not match every error of its parent class.
      if (this !== errorClass) return Function.prototype[Symbol.hasInstance].call(this, value);
      return typeof value === 'object' && value !== null && brand in value;
    },
  });
}
