// Links that hold a script. It lies in the fragment, which no server sees.

const PREFIX = "#script=";
/** A short link could otherwise unpack to more than a page can hold. */
const MAX_BYTES = 4 << 20;

export async function linkTo(source: string): Promise<string> {
  const packed = new Blob([source]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(packed).arrayBuffer());
  const text = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return new URL(PREFIX + text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""), location.href).href;
}

export const isLink = (fragment: string) => fragment.startsWith(PREFIX);

/** Rejects if the link has been cut short or changed. */
export async function scriptIn(fragment: string): Promise<string> {
  const text = atob(fragment.slice(PREFIX.length).replaceAll("-", "+").replaceAll("_", "/"));
  const packed = new Blob([Uint8Array.from(text, (letter) => letter.charCodeAt(0))]).stream();
  let size = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(part, output) {
      size += part.length;
      if (size > MAX_BYTES) throw new RangeError("the script is too long");
      output.enqueue(part);
    },
  });
  return new Response(packed.pipeThrough(new DecompressionStream("deflate")).pipeThrough(limit)).text();
}
