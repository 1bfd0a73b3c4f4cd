// What the page and its worker say to each other.

export type Request = { type: "run"; source: string; canvas: OffscreenCanvas } | { type: "edit"; source: string };

export type Stream = "stdout" | "stderr" | "note";

export type Report =
  | { type: "output"; stream: Stream; text: string }
  | { type: "finished"; milliseconds: number }
  /** The script has defined `draw`, and takes edits from now on. */
  | { type: "live" }
  | { type: "reloaded"; summary: string }
  | { type: "failed"; message: string; traceback: string; line: number | undefined };
