/** The WebAssembly module, in a browser. */
export async function fetchModule(url: URL): Promise<Response | BufferSource> {
  return fetch(url);
}
