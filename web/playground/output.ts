// The output pane. What it is given is only ever text.

import type { Stream } from "./messages";

export class Output {
  #isScrollDue = false;

  constructor(private readonly pane: HTMLElement) {}

  write(stream: Stream, text: string): void {
    const last = this.pane.lastElementChild;
    if (last?.className === stream) last.append(text);
    else this.pane.append(Object.assign(document.createElement("span"), { className: stream, textContent: text }));
    // Scrolling lays the pane out, which once a frame is enough for.
    if (this.#isScrollDue) return;
    this.#isScrollDue = true;
    requestAnimationFrame(() => {
      this.#isScrollDue = false;
      this.pane.scrollTop = this.pane.scrollHeight;
    });
  }

  clear(): void {
    this.pane.replaceChildren();
  }
}
