// Runs one script, away from the page, which stops it by ending this worker.

import { Lua, LuaError, type LuaFunction } from "perilune";
import wasm from "perilune/perilune.wasm";
import type { Request } from "./messages";
import { Outbox } from "./outbox";
import { versionOf } from "./program";

const MODULE = "main";
const MEMORY_LIMIT = 512 << 20;
/** How long the new statements of an edit may run, and a frame without waiting. A half-typed loop may never end. */
const PATIENCE_SECONDS = 1;

const outbox = new Outbox();
/** When the script's last `delay` ends. */
let waitsUntil = 0;

function delay(seconds: number): Promise<void> {
  waitsUntil = Math.max(waitsUntil, performance.now() + seconds * 1000 || 0);
  return new Promise((resolve) => setTimeout(resolve, seconds * 1000));
}

function reportFailure(error: unknown): void {
  const { traceback = "", chunk, line, exitStatus } = error instanceof LuaError ? error : ({} as Partial<LuaError>);
  const message = error instanceof Error ? error.message : String(error);
  if (exitStatus !== undefined) outbox.send({ type: "exited", status: exitStatus });
  else outbox.send({ type: "failed", message, traceback, line: chunk === MODULE ? line : undefined });
}

/** Calls the script's `draw` for each frame, until it fails, hangs or the signal aborts. */
async function animate(lua: Lua, canvas: OffscreenCanvas, ended: AbortSignal): Promise<void> {
  const [context, hung] = [canvas.getContext("2d"), new AbortController()];
  const signal = AbortSignal.any([ended, hung.signal]);
  let started = Number.POSITIVE_INFINITY;
  const watchdog = setInterval(() => {
    if (performance.now() < Math.max(started, waitsUntil) + PATIENCE_SECONDS * 1000) return;
    hung.abort(new Error(`draw ran for over ${PATIENCE_SECONDS} s, and waits for the next edit`));
  }, 100);
  try {
    for (let before = await new Promise(requestAnimationFrame); !ended.aborted; ) {
      const now = await new Promise(requestAnimationFrame);
      const draw = lua.globals.get("draw");
      if (typeof draw !== "function") throw new Error("draw is no longer a function");
      started = performance.now();
      await lua.callAsync(draw as LuaFunction, [context, Math.min((now - before) / 1000, 0.05)], { signal });
      [before, started] = [now, Number.POSITIVE_INFINITY];
    }
  } catch (error) {
    if (!ended.aborted) reportFailure(error);
  } finally {
    clearInterval(watchdog);
  }
}

function reload(lua: Lua, source: string): string {
  try {
    return lua.reload(MODULE, source, { timeLimit: PATIENCE_SECONDS * 1000 }).slice(`${MODULE}: `.length);
  } catch (error) {
    const isLate = error instanceof LuaError && error.kind === "halt" && error.exitStatus === undefined;
    throw isLate ? new Error(`The edit ran for over ${PATIENCE_SECONDS} s, so it was not applied`) : error;
  }
}

/** Runs the script, and gives what applies an edit if it goes on to draw. */
async function run(source: string, canvas: OffscreenCanvas): Promise<((source: string) => void) | undefined> {
  const lua = await Lua.create({
    version: versionOf(source),
    wasm: new URL(wasm, import.meta.url),
    memoryLimit: MEMORY_LIMIT,
    stdout: (text) => outbox.write("stdout", text),
    stderr: (text) => outbox.write("stderr", text),
  });
  lua.globals.set("delay", delay);
  lua.run("warn('@on')");
  const started = performance.now();
  await lua.bootAsync(MODULE, source);
  if (typeof lua.globals.get("draw") !== "function") {
    const milliseconds = performance.now() - started;
    lua.close();
    outbox.send({ type: "finished", milliseconds });
    return undefined;
  }
  let animation = new AbortController();
  animate(lua, canvas, animation.signal);
  outbox.send({ type: "live" });
  return (edited) => {
    outbox.send({ type: "reloaded", summary: reload(lua, edited), source: edited });
    // The last frame may have failed, or be in a loop that never ends.
    animation.abort();
    animation = new AbortController();
    animate(lua, canvas, animation.signal);
  };
}

let applyEdit: ((source: string) => void) | undefined;

addEventListener("message", async ({ data: request }: MessageEvent<Request>) => {
  try {
    if (request.type === "run") applyEdit = await run(request.source, request.canvas);
    else applyEdit?.(request.source);
  } catch (error) {
    reportFailure(error);
  }
});
