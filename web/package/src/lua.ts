import { fetchModule } from "#fetch";
import { Bridge } from "./bridge.js";
import initialize from "./generated/perilune.js";
import { Lines } from "./output.js";
import { Tasks } from "./tasks.js";
import type { LuaFunction, LuaTable } from "./values.js";

export interface LuaOptions {
  /** The version of Lua that it speaks. The default is 5.4. */
  version?: "5.4" | "5.5";
  /** Receives what `print` and `io.write` write. By default it goes to the console, a line at a time. */
  stdout?: (text: string) => void;
  /** Receives what is written to `io.stderr`, and warnings once a script has called `warn("@on")`. */
  stderr?: (text: string) => void;
  /** Gives `require` the source of a module, or nothing if there is no such module. */
  findModule?: (name: string) => string | undefined;
  /** The milliseconds that each call may run for. No script can catch or outlast it. */
  timeLimit?: number;
  /** The bytes that scripts may make the runtime hold. */
  memoryLimit?: number;
  /** Where `perilune.wasm` is, if a bundler has moved it. Only the first runtime loads it. */
  wasm?: URL;
}

export interface AsyncOptions {
  /** Cancels the call: its `__close` handlers run, and its promise rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface ReloadOptions {
  /** The milliseconds that the new statements may run for. If they take longer, nothing changes. */
  timeLimit?: number;
}

const ADD_SEARCHER = `local find, load, error = ..., load, error
table.insert(package.searchers, 2, function(name)
  local source = find(name)
  if not source then return "no module '" .. name .. "' from the host" end
  local loader, message = load(source, "=" .. name)
  return loader or error(message, 0), name
end)`;

let initialized: Promise<unknown> | undefined;

function checkLimit(name: string, limit: number | undefined, bound: number): void {
  if (limit !== undefined && !(limit >= 1 && limit < bound)) {
    throw new RangeError(`${name} must be at least 1 and below ${bound}, but is ${limit}`);
  }
}

function checkChunk(source: string, name: string): void {
  if (typeof source !== "string" || typeof name !== "string") throw new TypeError("a source and its name are strings");
}

/** A Lua runtime. */
export class Lua {
  /** The table of globals. */
  readonly globals: LuaTable;
  readonly #console = [new Lines("log"), new Lines("error")];
  readonly #bridge: Bridge;
  readonly #tasks: Tasks;
  readonly #loaded: LuaTable;

  /** Makes a runtime with every standard library, but of `debug` only `traceback`. */
  static async create(options: LuaOptions = {}): Promise<Lua> {
    if (![undefined, "5.4", "5.5"].includes(options.version)) throw new RangeError('version must be "5.4" or "5.5"');
    checkLimit("timeLimit", options.timeLimit, Number.POSITIVE_INFINITY);
    checkLimit("memoryLimit", options.memoryLimit, 2 ** 32);
    initialized ??= fetchModule(options.wasm ?? new URL("./generated/perilune_bg.wasm", import.meta.url))
      .then((module) => initialize({ module_or_path: module }))
      .catch((error) => {
        initialized = undefined;
        throw error;
      });
    await initialized;
    return new Lua(options);
  }

  private constructor({ version = "5.4", stdout, stderr, findModule, timeLimit, memoryLimit }: LuaOptions) {
    const [log, error] = this.#console;
    this.#bridge = new Bridge(stdout ?? ((text) => log.write(text)), stderr ?? ((text) => error.write(text)), version);
    this.#tasks = new Tasks(this.#bridge);
    this.globals = this.run("return _G") as LuaTable;
    this.#loaded = this.run("return package.loaded") as LuaTable;
    if (findModule) this.load(ADD_SEARCHER, "JavaScript")(findModule);
    this.#bridge.use((runtime) => runtime.limit(memoryLimit, timeLimit));
  }

  /** Compiles a chunk. Errors call it `name`. */
  load(source: string, name = "script"): LuaFunction {
    checkChunk(source, name);
    return this.#bridge.use((runtime) => runtime.load(source, name));
  }

  /** Runs a chunk, and gives its first result. */
  run(source: string): unknown {
    return this.load(source)();
  }

  /** Calls a function, and gives all of its results. */
  call(callee: LuaFunction, args: unknown[] = []): unknown[] {
    return this.#bridge.call(callee, [...args]);
  }

  /** `run` for a script that may use `promise:await()`. It runs in time slices, so it never blocks the event loop. */
  async runAsync(source: string, options: AsyncOptions = {}): Promise<unknown> {
    return (await this.callAsync(this.load(source), [], options))[0];
  }

  /** `call`, in the manner of `runAsync`. */
  async callAsync(callee: LuaFunction, args: unknown[] = [], { signal }: AsyncOptions = {}): Promise<unknown[]> {
    return this.#tasks.run(callee, [...args], signal);
  }

  /** Runs a module that `reload` can change later, and gives what it returns. Scripts can then require it. */
  boot(name: string, source: string): unknown {
    return this.#register(name, this.#loader(name, source)(name));
  }

  /** `boot`, in the manner of `runAsync`. */
  async bootAsync(name: string, source: string, options: AsyncOptions = {}): Promise<unknown> {
    return this.#register(name, (await this.callAsync(this.#loader(name, source), [name], options))[0]);
  }

  /** Gives a booted module new code and keeps its state. It returns a line on what changed. If it throws, nothing has. */
  reload(name: string, source: string, { timeLimit }: ReloadOptions = {}): string {
    checkChunk(source, name);
    checkLimit("timeLimit", timeLimit, Number.POSITIVE_INFINITY);
    return this.#bridge.use((runtime) => runtime.reload(name, source, timeLimit));
  }

  /** Cancels the calls that are in progress, runs every `__gc`, and frees the runtime. */
  close(): void {
    this.#bridge.close(() => this.#tasks.cancelAll(new Error("the Lua runtime is closed")));
    for (const lines of this.#console) lines.finish();
  }

  #loader(name: string, source: string): LuaFunction {
    checkChunk(source, name);
    return this.#bridge.use((runtime) => runtime.loader(name, source));
  }

  #register(name: string, exported: unknown): unknown {
    this.#loaded.set(name, exported ?? true);
    return exported;
  }
}
