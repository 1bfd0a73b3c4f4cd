// Builds the npm package into `package/dist`, and the playground into `playground/dist`.

import { execFileSync } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { build } from "esbuild";
import { buildCrate, cargo, web } from "./cargo.js";

const { values } = parseArgs({ options: { dev: { type: "boolean" } } });
const copy = (from, to) => cpSync(from, to, { recursive: true });
process.chdir(web);
for (const folder of ["package/dist", "playground/dist"]) rmSync(folder, { recursive: true, force: true });

const module = join(buildCrate("perilune-bindings", "wasm32-unknown-unknown", !values.dev), "perilune_bindings.wasm");
cargo("run", "--package", "perilune-bindgen", "--profile", "tool", "--", module, "package/src/generated");
execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "--project", "package"], { stdio: "inherit" });
for (const file of ["perilune.js", "perilune_bg.wasm"]) {
  copy(`package/src/generated/${file}`, `package/dist/generated/${file}`);
}
for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) copy(`../${licence}`, `package/${licence}`);

await build({
  entryPoints: ["page.ts", "worker.ts", "page.css", "index.html"].map((file) => `playground/${file}`),
  loader: { ".html": "copy", ".lua": "text", ".wasm": "file" },
  outdir: "playground/dist",
  bundle: true,
  format: "esm",
  minify: !values.dev,
});
