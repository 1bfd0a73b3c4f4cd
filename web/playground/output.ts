// The output pane. What it is given is only ever text. That lies in blocks of whole lines, so that new output does not have the
// old laid out again.

import type { Piece, Stream } from "./messages";

const BLOCK_CHARACTERS = 4000;
/** How much is kept. It is more while the visitor has scrolled back, so that what they read stays. */
const KEPT_CHARACTERS = { following: 1_200_000, reading: 5_000_000 };

/** Has a block laid out only once it comes into view. Until then its lines stand for its height. */
function skipWhileUnseen({ style, textContent }: HTMLElement): void {
  style.contentVisibility = "auto";
  style.containIntrinsicHeight = `auto ${(textContent ?? "").trimEnd().split("\n").length}lh`;
}

export class Output {
  #blocks: { element: HTMLElement; size: number; isFull: boolean }[] = [];
  #size = 0;
  #isFollowing = true;
  #lastTop = 0;

  constructor(private readonly pane: HTMLElement) {}

  write(pieces: Piece[]): void {
    const { scrollTop, scrollHeight, clientHeight } = this.pane;
    this.#isFollowing =
      scrollHeight - scrollTop - clientHeight < 2 || (this.#isFollowing && scrollTop >= this.#lastTop);
    for (const { stream, text } of pieces) this.#append(stream, text);
    while (this.#size > KEPT_CHARACTERS[this.#isFollowing ? "following" : "reading"]) {
      const [first] = this.#blocks.splice(0, 1);
      first.element.remove();
      this.#size -= first.size;
    }
    if (this.#isFollowing) this.pane.scrollTop = this.pane.scrollHeight;
    this.#lastTop = this.pane.scrollTop;
  }

  clear(): void {
    this.pane.replaceChildren();
    [this.#blocks, this.#size, this.#isFollowing, this.#lastTop] = [[], 0, true, 0];
  }

  #append(stream: Stream, text: string): void {
    for (let start = 0; start < text.length; ) {
      let block = this.#blocks.at(-1);
      if (!block || block.isFull) {
        block = { element: this.pane.appendChild(document.createElement("div")), size: 0, isFull: false };
        this.#blocks.push(block);
      }
      const lineEnd = text.indexOf("\n", start + Math.max(0, BLOCK_CHARACTERS - block.size));
      const part = text.slice(start, lineEnd < 0 ? undefined : lineEnd + 1);
      const last = block.element.lastElementChild;
      if (last?.className === stream) last.append(part);
      else
        block.element.append(Object.assign(document.createElement("span"), { className: stream, textContent: part }));
      block.size += part.length;
      // A line that never ends must not be one block for ever.
      block.isFull = lineEnd >= 0 || block.size > 10 * BLOCK_CHARACTERS;
      if (block.isFull) skipWhileUnseen(block.element);
      this.#size += part.length;
      start += part.length;
    }
  }
}
