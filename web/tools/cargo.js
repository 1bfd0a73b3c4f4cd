// Runs Cargo in the workspace under `web/`.

import { spawnSync } from "node:child_process";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const web = fileURLToPath(new URL("..", import.meta.url));
const output = process.env.CARGO_TARGET_DIR ? resolve(process.env.CARGO_TARGET_DIR, "web") : join(web, "target");

export function cargo(command, ...options) {
  const { error, status } = spawnSync("cargo", [command, "--target-dir", output, ...options], {
    cwd: web,
    stdio: "inherit",
  });
  if (error) throw error;
  if (status !== 0) process.exit(1);
}

/** Builds a crate, and returns the folder that holds the result. */
export function buildCrate(name, target, isRelease) {
  cargo("build", "--package", name, "--target", target, "--profile", isRelease ? "release" : "dev");
  return join(output, target, isRelease ? "release" : "debug");
}
