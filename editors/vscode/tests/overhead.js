// Times Are-We-Fast-Yet plainly, under a debugger that has a breakpoint in cold code, and under the profiler.
//
//     PERILUNE_BUILD=../../target/release node tests/overhead.js AWFY/benchmarks/Lua [ROUNDS] [NAME...]

const fs = require("node:fs");
const path = require("node:path");
const { Session } = require("./session.js");

const [folder, rounds = "5", ...chosen] = process.argv.slice(2);
const sizes = fs.readFileSync(path.join(__dirname, "../../../scripts/bench/awfy-sizes.tsv"), "utf8");
const harness = path.resolve(folder, "harness.lua");
// The line that shows how to use the harness never runs.
const coldLine =
  1 +
  fs
    .readFileSync(harness, "utf8")
    .split("\n")
    .findIndex((line) => line.includes("function print_usage"));

/** The milliseconds that a whole run takes, by the wall clock. */
async function time(way, name, size) {
  const cleanUps = [];
  const session = new Session({ after: (cleanUp) => cleanUps.push(cleanUp) });
  const [args, started] = [[name, "1", size], performance.now()];
  if (way === "debugger") await session.prepare({ [harness]: [coldLine] }, { program: harness, args, cwd: folder });
  else session.spawn("perilune", [...(way === "profiler" ? ["--profile"] : []), harness, ...args], folder);
  const status = await (way === "debugger" ? session.finish() : session.ended);
  const elapsed = performance.now() - started;
  for (const cleanUp of cleanUps) cleanUp();
  if (status !== 0) throw new Error(`${name} has failed: ${way}`);
  return elapsed;
}

async function main() {
  const all = sizes
    .trim()
    .split("\n")
    .slice(1)
    .map((row) => row.split("\t"));
  const benchmarks = all.filter(([name]) => chosen.length === 0 || chosen.includes(name));
  const means = [1, 1];
  console.log("| Benchmark | Plain, ms | Debugger | Profiler |\n|---|---|---|---|");
  for (const [name, size] of benchmarks) {
    const best = { plain: Infinity, debugger: Infinity, profiler: Infinity };
    for (let round = 0; round < Number(rounds); round++) {
      for (const way in best) best[way] = Math.min(best[way], await time(way, name, size));
    }
    const ratios = [best.debugger / best.plain, best.profiler / best.plain];
    for (const index of ratios.keys()) means[index] *= ratios[index] ** (1 / benchmarks.length);
    console.log(`| ${name} | ${best.plain.toFixed(0)} | ${ratios.map((ratio) => ratio.toFixed(3)).join(" | ")} |`);
  }
  console.log(`| Geometric mean | | ${means.map((mean) => mean.toFixed(3)).join(" | ")} |`);
}

main();
