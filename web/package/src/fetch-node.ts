import { readFile } from "node:fs/promises";

/** The WebAssembly module, in Node, whose `fetch` does not read files. */
export async function fetchModule(url: URL): Promise<Response | BufferSource> {
  return new Uint8Array(await readFile(url));
}
