// Runs one script, away from the page, which stops it by ending this worker.

import { Lua, LuaError, type LuaFunction } from "perilune";
import wasm from "perilune/perilune.wasm";
import type { Report, Request, Stream } from "./messages";

const MODULE = "main";
const MEMORY_LIMIT = 512 << 20;
/** A script can write far faster than a page can show. */
const OUTPUT_LIMIT = { writes: 5000, characters: 200_000 };

const report = (message: Report) => postMessage(message);
const outputLeft = { ...OUTPUT_LIMIT };

function write(stream: Stream, text: string): void {
  if (outputLeft.writes <= 0 || outputLeft.characters <= 0) return;
  report({ type: "output", stream, text: text.slice(0, outputLeft.characters) });
  outputLeft.writes -= 1;
  outputLeft.characters -= text.length;
  if (outputLeft.writes <= 0 || outputLeft.characters <= 0) {
    report({ type: "output", stream: "note", text: "\nThere is too much output. The rest is not shown.\n" });
  }
}

function reportFailure(error: unknown): void {
  const { traceback = "", chunk, line } = error instanceof LuaError ? error : ({} as Partial<LuaError>);
  const message = error instanceof LuaError ? error.message : String(error);
  report({ type: "failed", message, traceback, line: chunk === MODULE ? line : undefined });
}

/** Calls the script's `draw` for each frame, until it fails or the signal aborts. */
async function animate(lua: Lua, canvas: OffscreenCanvas, signal: AbortSignal): Promise<void> {
  const context = canvas.getContext("2d");
  try {
    for (let before = await new Promise(requestAnimationFrame); !signal.aborted; ) {
      const now = await new Promise(requestAnimationFrame);
      const draw = lua.globals.get("draw");
      if (draw === undefined) return;
      await lua.callAsync(draw as LuaFunction, [context, Math.min((now - before) / 1000, 0.05)], { signal });
      before = now;
    }
  } catch (error) {
    if (!signal.aborted) reportFailure(error);
  }
}

/** Runs the script, and gives what applies an edit if it goes on to draw. */
async function run(source: string, canvas: OffscreenCanvas): Promise<((source: string) => void) | undefined> {
  const lua = await Lua.create({
    wasm: new URL(wasm, import.meta.url),
    memoryLimit: MEMORY_LIMIT,
    stdout: (text) => write("stdout", text),
    stderr: (text) => write("stderr", text),
  });
  lua.globals.set("delay", (seconds: number) => new Promise((resolve) => setTimeout(resolve, seconds * 1000)));
  const started = performance.now();
  await lua.bootAsync(MODULE, source);
  if (typeof lua.globals.get("draw") !== "function") {
    const milliseconds = performance.now() - started;
    lua.close();
    report({ type: "finished", milliseconds });
    return undefined;
  }
  let animation = new AbortController();
  animate(lua, canvas, animation.signal);
  report({ type: "live" });
  return (edited) => {
    report({ type: "reloaded", summary: lua.reload(MODULE, edited) });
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
