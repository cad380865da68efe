// Each entry is a bundle with its own copy of our classes, and a program may import from several.

/** Makes `instanceof` on a class hold for the instances of its other copies too. */
export function recogniseCopies(kind: { prototype: object }, name: string): void {
  const mark = Symbol.for(`quaystore.${name}`);
  Object.defineProperty(kind.prototype, mark, { value: true });
  Object.defineProperty(kind, Symbol.hasInstance, {
    value(this: object, value: unknown): boolean {
      // A subclass inherits this, and is told apart as usual.
      return this === kind ? mark in Object(value) : Function.prototype[Symbol.hasInstance].call(this, value);
    },
  });
}
