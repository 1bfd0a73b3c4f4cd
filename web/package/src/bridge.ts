// The JavaScript half of a runtime: what `bindings/src/host.rs` declares, and the only caller of the bindings.

import { LuaError } from "./error.js";
import { Runtime } from "./generated/perilune.js";
import { type Callback, metamethods } from "./objects.js";
import { decoding, type Write } from "./output.js";
import { LuaReference, LuaTable, Multiple, type TableOperations } from "./values.js";

const TABLE_OPERATIONS = {
  get: "local table, key = ... return table[key]",
  set: "local table, key, value = ... table[key] = value",
  length: "return #...",
};

/** A `LuaError` that passes back into Lua is again what the script threw. */
const thrownBy = (exception: unknown) =>
  exception instanceof LuaError ? (exception.value ?? exception.message) : exception;

export class Bridge {
  /** The promise that the latest `watch` was for. It never rejects. */
  awaited: Promise<void> | undefined;
  #runtime: Runtime | undefined;
  /** How many calls into the bindings are in progress. */
  #depth = 0;
  #lastIdentity = 0;
  readonly #identities = new WeakMap<object, number>();
  readonly #standIns = new Map<number, WeakRef<object>>();
  readonly #collected = new FinalizationRegistry<number>((address) => {
    // The value may have been given a new stand-in since.
    if (!this.#standIns.get(address)?.deref() && this.#standIns.delete(address)) this.#runtime?.release(address);
  });
  readonly #metamethods = metamethods(
    () => this.#awaiter,
    (value) => (this.#identities.get(value) ?? 0) > 0,
  );
  readonly #streams: Record<string, (bytes: Uint8Array) => void>;
  readonly #awaiter: unknown;
  readonly #tables = {} as TableOperations;

  constructor(stdout: Write, stderr: Write, version: string) {
    this.#streams = { stdout: decoding(stdout), stderr: decoding(stderr) };
    this.#runtime = new Runtime(this, version);
    this.#awaiter = this.#runtime.awaiter();
    const load = (source: string) => this.use((runtime) => runtime.load(source, "JavaScript"));
    const operation =
      (body: unknown) =>
      (...args: unknown[]) =>
        this.call(body, args);
    for (const [name, source] of Object.entries(TABLE_OPERATIONS)) {
      this.#tables[name as keyof TableOperations] = operation(load(source));
    }
    this.#tables.next = operation(load("return next")());
  }

  use<T>(action: (runtime: Runtime) => T): T {
    if (!this.#runtime) throw new Error("the Lua runtime is closed");
    this.#depth += 1;
    try {
      return action(this.#runtime);
    } finally {
      this.#depth -= 1;
    }
  }

  call(callee: unknown, args: unknown[]): unknown[] {
    return this.use((runtime) => runtime.call(callee, args));
  }

  /** `cancel` ends what still uses the runtime. */
  close(cancel: () => void): void {
    if (this.#depth > 0) throw new Error("a Lua runtime cannot be closed while it runs");
    if (!this.#runtime) return;
    this.use(cancel);
    const runtime = this.#runtime;
    this.#runtime = undefined;
    runtime.free();
  }

  wrap(address: number, type: string): object {
    const known = this.#standIns.get(address)?.deref();
    if (known) return known;
    let standIn: object;
    if (type === "function") standIn = (...args: unknown[]) => this.call(standIn, args)[0];
    else standIn = type === "table" ? new LuaTable(this.#tables) : new LuaReference(type);
    this.#identities.set(standIn, address);
    this.#standIns.set(address, new WeakRef(standIn));
    this.#collected.register(standIn, address);
    return standIn;
  }

  identify(object: object): number {
    const identity = this.#identities.get(object) ?? --this.#lastIdentity;
    this.#identities.set(object, identity);
    return identity;
  }

  invoke(callback: (...args: unknown[]) => unknown, args: unknown[]): unknown[] {
    try {
      const result = callback(...args);
      return result instanceof Multiple ? result.values : [result];
    } catch (exception) {
      throw thrownBy(exception);
    }
  }

  metamethod(name: string): Callback {
    return this.#metamethods[name];
  }

  watch(promise: unknown): () => unknown[] | undefined {
    let outcome = (): unknown[] | undefined => undefined;
    this.awaited = new Promise((resolve) => resolve(promise)).then(
      (value) => {
        outcome = () => (value instanceof Multiple ? value.values : [value]);
      },
      (reason) => {
        outcome = () => {
          throw thrownBy(reason);
        };
      },
    );
    return () => outcome();
  }

  exception(...parts: ConstructorParameters<typeof LuaError>): LuaError {
    return new LuaError(...parts);
  }

  write(stream: string, bytes: Uint8Array): void {
    this.#streams[stream](bytes);
  }

  entropy(): number {
    return Math.floor(Math.random() * 2 ** 53);
  }

  now(): number {
    return performance.timeOrigin + performance.now();
  }
}
