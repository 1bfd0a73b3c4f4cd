// Lua's values as JavaScript holds them. Each keeps its value alive, and a value has one at a time.

/** A Lua function. Calling it gives its first result, and `Lua.call` gives them all. */
export type LuaFunction = (...args: unknown[]) => unknown;

/** A coroutine or a userdata, which JavaScript can only hand back. */
export class LuaReference {
  /** What `type` answers for it. */
  readonly type: string;

  /** @internal */
  constructor(type: string) {
    this.type = type;
  }
}

/** @internal */
export type TableOperations = Record<"get" | "set" | "length" | "next", (...args: unknown[]) => unknown[]>;

/** A Lua table: not a copy, but the table itself. */
export class LuaTable {
  readonly #operations: TableOperations;

  /** @internal */
  constructor(operations: TableOperations) {
    this.#operations = operations;
  }

  /** `table[key]` */
  get(key: unknown): unknown {
    return this.#operations.get(this, key)[0];
  }

  /** `table[key] = value` */
  set(key: unknown, value: unknown): void {
    this.#operations.set(this, key, value);
  }

  /** `#table` */
  get length(): number {
    return this.#operations.length(this)[0] as number;
  }

  /** Its keys and values, in the order of `next`. */
  *[Symbol.iterator](): Generator<[unknown, unknown]> {
    let [key, value] = this.#operations.next(this);
    for (; key !== undefined; [key, value] = this.#operations.next(this, key)) yield [key, value];
  }
}

/** @internal */
export class Multiple {
  constructor(readonly values: unknown[]) {}
}

/** What a JavaScript function returns in order to give a script several results, or none. */
export function multiple(...values: unknown[]): unknown {
  return new Multiple(values);
}
