// Builds Perilune for a WebAssembly target, and runs Lua tests in it. Files are read as Latin-1, a byte to a character.

import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { parseArgs } from "node:util";
import { Worker } from "node:worker_threads";
import { buildCrate, web } from "./cargo.js";

const USAGE = "usage: node web/tools/lua-tests.js unknown|emscripten [--release] [--official FOLDER]";
const TIME_LIMIT_SECONDS = 120;
const NEEDS_A_SYSTEM = /\b(os\.(tmpname|execute)|io\.(tmpfile|open|popen))\(/;

// Of the files that all.lua runs, these leave out main, files and verybig, which need an operating system, and api and
// code, which need PUC Lua's C test library.
const OFFICIAL_FILES = `attrib big bitwise calls closure constructs coroutine cstack db errors events gc gengc goto
  literals locals math nextvar pm sort strings tpack utf8 vararg`.split(/\s+/);
const OFFICIAL_MODULES = ["bwcoercion", "tracegc"];

const read = (path) => readFileSync(path, "latin1");
const escapeByte = (byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`;
const quote = (text) => `"${text.replace(/[^ -~]|["\\]/g, escapeByte)}"`;

/** A Lua expression for the function in a file. */
function loaded(path) {
  return `assert(load(${quote(read(path).replace(/^#.*/, ""))}, ${quote(`@${basename(path)}`)}))`;
}

function ourTests() {
  const repository = join(web, "..");
  const scriptsIn = (folder) =>
    readdirSync(join(repository, folder), { recursive: true })
      .filter((name) => name.endsWith(".lua"))
      .map((name) => join(repository, folder, name))
      .sort();
  const test = (path) => {
    const recording = path.replace(/\.lua$/, ".out");
    const version = basename(dirname(path)) === "5.5" ? "-- Lua 5.5\n" : "";
    return {
      name: relative(repository, path),
      chunk: `${version}arg = { [0] = ${quote(basename(path))} } return ${loaded(path)}()`,
      expected: existsSync(recording) ? read(recording) : undefined,
    };
  };
  const portable = scriptsIn("tests/lua").map((path) => ({ ...test(path), skip: NEEDS_A_SYSTEM.test(read(path)) }));
  return [...portable, ...scriptsIn("web/tests").map(test)];
}

function officialTests(folder) {
  const file = (name) => loaded(resolve(folder, `${name}.lua`));
  const modules = OFFICIAL_MODULES.map((name) => `package.preload.${name} = ${file(name)}`).join("\n");
  const prelude = `_port, _nomsg, Message = true, true, function() end\n${modules}`;
  // big.lua yields twice.
  const run = (name) => (name === "big" ? `local f = coroutine.wrap(${file(name)}) f() f()` : `;${file(name)}()`);
  return OFFICIAL_FILES.map((name) => ({ name: `${name}.lua`, chunk: `${prelude}\n${run(name)}` }));
}

/** What is wrong with a test, if anything. */
async function faultOf({ chunk, expected }, runner) {
  const worker = new Worker(new URL("runner.js", import.meta.url), {
    workerData: { ...runner, chunk },
    // No more than a browser gives.
    resourceLimits: { stackSizeMb: 1 },
  });
  try {
    const signal = AbortSignal.timeout(TIME_LIMIT_SECONDS * 1000);
    const [{ succeeded, output }] = await once(worker, "message", { signal });
    if (!succeeded) return output.slice(-2000);
    if (expected !== undefined && output !== expected) return `expected:\n${expected}printed:\n${output}`;
  } catch (error) {
    return error.name === "AbortError" ? `still running after ${TIME_LIMIT_SECONDS} s` : error.stack;
  } finally {
    await worker.terminate();
  }
}

const { values, positionals } = parseArgs({
  options: { release: { type: "boolean" }, official: { type: "string" } },
  allowPositionals: true,
});
if (positionals.length !== 1 || !["unknown", "emscripten"].includes(positionals[0])) {
  console.error(USAGE);
  process.exit(2);
}
const target = `wasm32-unknown-${positionals[0]}`;
const tests = values.official ? officialTests(values.official) : ourTests();
const folder = buildCrate("perilune-runner", target, values.release);
const binary = positionals[0] === "emscripten" ? "perilune_runner.wasm" : "perilune-runner.wasm";
const compiled = new WebAssembly.Module(readFileSync(join(folder, binary)));
const counts = { passed: 0, failed: 0, skipped: 0 };
for (const test of tests) {
  const fault = test.skip ? undefined : await faultOf(test, { target, folder, compiled });
  counts[test.skip ? "skipped" : fault === undefined ? "passed" : "failed"] += 1;
  if (test.skip) console.log(`skipped ${test.name}, which needs files or processes`);
  if (fault !== undefined) console.log(`FAILED ${test.name}\n${fault}\n`);
}
console.log(`${target}: ${counts.passed} passed, ${counts.failed} failed, ${counts.skipped} skipped`);
process.exitCode = counts.failed ? 1 : 0;
