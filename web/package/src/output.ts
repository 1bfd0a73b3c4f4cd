// Turns the bytes that a script writes into text.

export type Write = (text: string) => void;

/** A character may be split between two writes. */
export function decoding(write: Write): (bytes: Uint8Array) => void {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  return (bytes) => write(decoder.decode(bytes, { stream: true }));
}

/** Gives whole lines to the console, which cannot continue one. */
export class Lines {
  #unfinished = "";

  constructor(private readonly level: "log" | "error") {}

  write(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.#unfinished + lines[0];
    this.#unfinished = lines.pop() ?? "";
    for (const line of lines) console[this.level]("%s", line);
  }

  finish(): void {
    if (this.#unfinished) this.write("\n");
  }
}
