// What the page and its worker say to each other.

export type Request = { type: "run"; source: string; canvas: OffscreenCanvas } | { type: "edit"; source: string };

export type Stream = "stdout" | "stderr" | "note";

export type Piece = { stream: Stream; text: string };

export type Report =
  | { type: "output"; pieces: Piece[] }
  | { type: "finished"; milliseconds: number }
  | { type: "exited"; status: number }
  /** The script has defined `draw`, and takes edits from now on. */
  | { type: "live" }
  | { type: "reloaded"; summary: string; source: string }
  | { type: "failed"; message: string; traceback: string; line: number | undefined };
