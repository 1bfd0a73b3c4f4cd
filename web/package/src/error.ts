/** An error from Lua. An exception that JavaScript threw is never wrapped in one. */
export class LuaError extends Error {
  override name = "LuaError";
  /** The sort of error, such as `syntax`, `runtime`, `memory`, or `halt` for a time limit or `os.exit`. */
  readonly kind: string;
  /** What the script threw, if a script did. */
  readonly value: unknown;
  /** The Lua calls that were in progress, as text. */
  readonly traceback: string;
  /** The name of the chunk where it arose. */
  readonly chunk: string | undefined;
  /** The line where it arose. */
  readonly line: number | undefined;
  /** The status that the script gave, if it called `os.exit`. */
  readonly exitStatus: number | undefined;

  /** @internal */
  constructor(
    kind: string,
    message: string,
    value: unknown,
    traceback: string,
    chunk?: string,
    line?: number,
    exitStatus?: number,
  ) {
    super(message);
    // A syntax error has no traceback, and `error(message, 2)` blames a caller.
    const place = /^([^\n]+?):(\d+): /.exec(message);
    this.kind = kind;
    this.exitStatus = exitStatus;
    this.value = value;
    this.traceback = traceback;
    this.chunk = place ? place[1] : chunk;
    this.line = place ? Number(place[2]) : line;
  }
}
