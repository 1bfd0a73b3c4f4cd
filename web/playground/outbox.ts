// What the worker tells the page. A script can write far faster than a page can show, so output goes in batches, and at a
// limited rate once it has used up a generous allowance.

import type { Piece, Report, Stream } from "./messages";

const BATCH_MILLISECONDS = 50;
const ALLOWANCE = 1_000_000;
const CHARACTERS_PER_MILLISECOND = 50;
/** What a change of stream counts for, since each is an element of the page. */
const PIECE_COST = 20;
const OMISSION: Piece = { stream: "note", text: "\nThere is too much output, so some is left out here.\n" };

export class Outbox {
  #pieces: Piece[] = [];
  #size = 0;
  #hasOmitted = false;
  #allowance = ALLOWANCE;
  #lastSent = performance.now();
  #timer: ReturnType<typeof setTimeout> | undefined;

  write(stream: Stream, text: string): void {
    const last = this.#pieces.at(-1);
    if (last?.stream === stream) last.text += text;
    else this.#pieces.push({ stream, text });
    this.#size += text.length + (last?.stream === stream ? 0 : PIECE_COST);
    if (this.#size > 2 * ALLOWANCE) this.#keepLast(ALLOWANCE);
    this.#timer ??= setTimeout(() => this.#flush(), BATCH_MILLISECONDS);
  }

  /** Sends a report, after the output that came before it. */
  send(report: Report): void {
    this.#flush();
    postMessage(report);
  }

  #flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#pieces.length === 0) return;
    const now = performance.now();
    const earned = Math.max(now - this.#lastSent, BATCH_MILLISECONDS) * CHARACTERS_PER_MILLISECOND;
    this.#allowance = Math.min(ALLOWANCE, this.#allowance + Math.ceil(earned));
    if (this.#size > this.#allowance) this.#keepLast(this.#allowance);
    postMessage({
      type: "output",
      pieces: this.#hasOmitted ? [OMISSION, ...this.#pieces] : this.#pieces,
    } satisfies Report);
    this.#allowance -= this.#size;
    [this.#pieces, this.#size, this.#hasOmitted, this.#lastSent] = [[], 0, false, now];
  }

  #keepLast(size: number): void {
    const kept: Piece[] = [];
    let room = size;
    for (const { stream, text } of this.#pieces.reverse()) {
      if (room <= 0) break;
      kept.push({ stream, text: text.slice(-room) });
      room -= text.length + PIECE_COST;
    }
    [this.#pieces, this.#size, this.#hasOmitted] = [kept.reverse(), size, true];
  }
}
