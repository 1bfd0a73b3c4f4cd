// The picker and the scripts in it: the examples, one from a link, and the visitor's own, which the browser keeps.
// Only the visitor's own ever change. An edit of any other starts a new one.

import { examples } from "./examples";

const SHARED = "From a link";
const OWN = "perilune.script.";
const CURRENT = "perilune.current";

/** A browser may refuse storage, or have no room. */
function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

const stored = (key: string) => attempt(() => localStorage.getItem(key)) ?? undefined;

export class Shelf {
  readonly #given = new Map(Object.entries(examples));
  readonly #own = new Map<string, string>();
  /** What the storage had for each of those, when this page last read or wrote it. */
  readonly #kept: Map<string, string>;
  #title: string;

  constructor(private readonly picker: HTMLSelectElement) {
    const keys = attempt(() => Object.keys(localStorage)) ?? [];
    for (const key of keys.filter((key) => key.startsWith(OWN)))
      this.#own.set(key.slice(OWN.length), stored(key) ?? "");
    this.#kept = new Map(this.#own);
    const last = stored(CURRENT) ?? "";
    this.#title = this.#own.has(last) || this.#given.has(last) ? last : Object.keys(examples)[0];
    this.#render();
  }

  get source(): string {
    return this.#own.get(this.#title) ?? this.#given.get(this.#title) ?? "";
  }

  get isFirstExample(): boolean {
    return this.#title === Object.keys(examples)[0];
  }

  pick(title: string): void {
    // To empty a script is the way to delete it.
    if (title !== this.#title && this.#own.get(this.#title)?.trim() === "") {
      this.#own.delete(this.#title);
      this.#kept.delete(this.#title);
      attempt(() => localStorage.removeItem(OWN + this.#title));
    }
    this.#title = title;
    if (title !== SHARED) attempt(() => localStorage.setItem(CURRENT, title));
    this.#render();
  }

  /** Picks the script of a link. */
  receive(source: string): void {
    const [title] = [...this.#own].find(([, own]) => own === source) ?? [SHARED];
    if (title === SHARED) this.#given.set(SHARED, source);
    this.pick(title);
  }

  /** Keeps an edit, and says whether it will outlast the page. */
  save(source: string): boolean {
    // Another tab may have changed the script, and its work is kept too.
    const isChangedElsewhere = stored(OWN + this.#title) !== this.#kept.get(this.#title);
    if (!this.#own.has(this.#title) || isChangedElsewhere) {
      const title = this.#freeTitle();
      this.#own.set(title, source);
      this.pick(title);
    }
    this.#own.set(this.#title, source);
    const isKept = attempt(() => {
      localStorage.setItem(OWN + this.#title, source);
      return true;
    });
    if (isKept) this.#kept.set(this.#title, source);
    return isKept ?? false;
  }

  #freeTitle(): string {
    for (let number = 1; ; number++) {
      const title = `My script ${number}`;
      if (!this.#own.has(title) && stored(OWN + title) === undefined) return title;
    }
  }

  #render(): void {
    const own = [...this.#own.keys()].sort((left, right) => left.localeCompare(right, "en", { numeric: true }));
    this.picker.replaceChildren(...[...own, ...this.#given.keys()].map((title) => new Option(title)));
    this.picker.value = this.#title;
  }
}
