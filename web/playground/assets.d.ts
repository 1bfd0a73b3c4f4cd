// What the bundler makes of the files that are not code.

declare module "*.lua" {
  const source: string;
  export default source;
}

declare module "*.wasm" {
  const path: string;
  export default path;
}
