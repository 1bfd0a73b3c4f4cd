// A worker that runs one chunk in a new instance of the runner crate, and posts how that went.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { parentPort, workerData } from "node:worker_threads";

const { target, folder, compiled, chunk } = workerData;

async function instantiate() {
  if (target === "wasm32-unknown-emscripten") {
    // Emscripten writes CommonJS, under a name that Node would take for a module in this package.
    const [file, module] = [join(folder, "perilune-runner.js"), { exports: {} }];
    const evaluate = new Function("module", "exports", "require", "__dirname", readFileSync(file, "utf8"));
    evaluate(module, module.exports, createRequire(file), folder);
    const instantiateWasm = (imports, receive) => receive(new WebAssembly.Instance(compiled, imports), compiled);
    const { _give, _take, _execute } = await module.exports({ instantiateWasm });
    return { give: _give, take: _take, execute: _execute };
  }
  // With nothing to import from, this fails if the module has any import.
  return new WebAssembly.Instance(compiled).exports;
}

const { give, take, execute } = await instantiate();
for (const byte of Buffer.from(chunk, "latin1")) give(byte);
let [succeeded, trap] = [false, ""];
try {
  succeeded = Boolean(execute(Date.now() / 1000));
} catch (error) {
  trap = `\n${error.stack.slice(0, 1500)}`;
}
const output = [];
for (let byte = take(); byte >= 0; byte = take()) output.push(byte);
parentPort.postMessage({ succeeded, output: Buffer.from(output).toString("latin1") + trap });
