// JavaScript's objects as scripts see them: the metamethods of their userdata.

import { multiple } from "./values.js";

type Fields = Record<string, unknown>;
export type Callback = (...args: never[]) => unknown;

/** These lead from any object to prototypes that the whole page shares. */
const HIDDEN = /^(constructor$|prototype$|__)/;

/** The property that a Lua key names, if there can be one. Lua counts from 1. */
function propertyOf(object: Fields, key: unknown): string | undefined {
  if (typeof key === "number") return String(Array.isArray(object) ? key - 1 : key);
  return typeof key === "string" && !HIDDEN.test(key) ? key : undefined;
}

/** A function that serves both `object:method(x)` and `object.method(x)`. */
function bind(object: Fields, method: Callback) {
  return (...args: unknown[]) => Reflect.apply(method, object, args[0] === object ? args.slice(1) : args);
}

/** `awaiter` gives the function that waits for a promise, and `isLua` tells Lua's own functions. */
export function metamethods(awaiter: () => unknown, isLua: (value: object) => boolean): Record<string, Callback> {
  return {
    __index(object: Fields, key: unknown) {
      if (key === "await" && typeof object.then === "function") return awaiter();
      const property = propertyOf(object, key);
      const value = property === undefined ? undefined : object[property];
      return typeof value === "function" && !isLua(value) ? bind(object, value as Callback) : value;
    },
    __newindex(object: Fields, key: unknown, value: unknown) {
      const property = propertyOf(object, key);
      if (property === undefined) throw new TypeError(`a script cannot set the field '${String(key)}'`);
      object[property] = value;
    },
    __len: (object: Fields) => object.length ?? object.size ?? 0,
    __pairs(object: Fields) {
      const entries = Array.isArray(object)
        ? object.map((value, index) => [index + 1, value])
        : Object.entries(object).filter(([key]) => !HIDDEN.test(key));
      const remaining = entries.filter(([, value]) => value !== undefined && value !== null).values();
      return () => multiple(...(remaining.next().value ?? [undefined]));
    },
    __tostring: (object: Fields) => ("toString" in object ? String(object) : "[object Object]"),
  };
}
