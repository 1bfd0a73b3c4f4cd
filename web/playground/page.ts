// The page's controls. Each run has a worker of its own.

import { Editor } from "./editor";
import { examples } from "./examples";
import type { Report, Request } from "./messages";
import { Output } from "./output";

const EDIT_DELAY_MILLISECONDS = 250;
const CANVAS_SIZE = { width: 960, height: 720 };

const element = <T extends HTMLElement>(id: string) => document.getElementById(id) as T;
const [runButton, stopButton] = [element<HTMLButtonElement>("run"), element<HTMLButtonElement>("stop")];
const [picker, stage, status] = [element<HTMLSelectElement>("example"), element("stage"), element("status")];
const output = new Output(element("output"));
const editor = new Editor(element("editor"), scheduleEdit);

/** The script that is running. `source` is the last that its worker was sent. */
let running: { worker: Worker; source: string; isLive: boolean } | undefined;
let editTimer: number | undefined;

function showStatus(state: "idle" | "busy" | "live" | "failed", text: string): void {
  status.dataset.state = state;
  status.textContent = text;
}

function stop(state: "idle" | "failed", text: string): void {
  running?.worker.terminate();
  running = undefined;
  if (document.activeElement === stopButton) runButton.focus();
  stopButton.disabled = true;
  showStatus(state, text);
}

function reset(): void {
  stop("idle", "Ready");
  output.clear();
  editor.clearError();
  stage.hidden = true;
}

function run(): void {
  reset();
  const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  // A canvas can be handed to only one worker.
  const picture = Object.assign(document.createElement("canvas"), CANVAS_SIZE);
  const canvas = picture.transferControlToOffscreen();
  stage.replaceChildren(picture);
  running = { worker, source: editor.source, isLive: false };
  worker.onmessage = ({ data }) => running?.worker === worker && receive(data);
  worker.onerror = (event) => running?.worker === worker && stop("failed", event.message ?? "Lua could not be loaded");
  worker.postMessage({ type: "run", source: running.source, canvas } satisfies Request, [canvas]);
  stopButton.disabled = false;
  showStatus("busy", "Running");
}

function scheduleEdit(): void {
  clearTimeout(editTimer);
  editTimer = setTimeout(() => {
    if (!running?.isLive || running.source === editor.source) return;
    running.source = editor.source;
    running.worker.postMessage({ type: "edit", source: running.source } satisfies Request);
  }, EDIT_DELAY_MILLISECONDS);
}

function receive(report: Report): void {
  switch (report.type) {
    case "output":
      output.write(report.stream, report.text);
      break;
    case "finished":
      stop("idle", `Finished in ${report.milliseconds.toFixed(0)} ms`);
      break;
    case "live":
      if (running) running.isLive = true;
      stage.hidden = false;
      showStatus("live", "Live: edits apply as you type");
      scheduleEdit();
      break;
    case "reloaded":
      editor.clearError();
      output.write("note", `${report.summary}\n`);
      showStatus("live", "Live: reloaded, with its state kept");
      break;
    case "failed":
      if (report.line !== undefined) editor.markError(report.message, report.line);
      // Half-typed code fails all the time, and the status is enough for that.
      if (!running?.isLive || report.traceback) output.write("stderr", `${report.message}\n${report.traceback}\n`);
      if (running?.isLive) showStatus("failed", report.message);
      else stop("failed", report.line === undefined ? "Failed" : `Failed at line ${report.line}`);
  }
}

function showExample(): void {
  reset();
  editor.source = examples[picker.value];
}

picker.append(...Object.keys(examples).map((title) => new Option(title)));
picker.addEventListener("change", showExample);
runButton.addEventListener("click", run);
stopButton.addEventListener("click", () => stop("idle", "Stopped"));
addEventListener("keydown", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  if (event.key === "Enter") run();
  else if (event.key === ".") stopButton.click();
  else return;
  event.preventDefault();
});
showExample();
if (!matchMedia("(prefers-reduced-motion: reduce)").matches) run();
