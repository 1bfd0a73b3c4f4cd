// The page's controls. Each run has a worker of its own.

import { Editor } from "./editor";
import { isLink, linkTo, scriptIn } from "./link";
import type { Report, Request } from "./messages";
import { Output } from "./output";
import { isSameProgram } from "./program";
import { Shelf } from "./shelf";

const EDIT_DELAY_MILLISECONDS = 250;
const CANVAS_SIZE = { width: 960, height: 720 };

const element = <T extends HTMLElement>(id: string) => document.getElementById(id) as T;
const [runButton, stopButton] = [element<HTMLButtonElement>("run"), element<HTMLButtonElement>("stop")];
const [picker, stage, status] = [element<HTMLSelectElement>("example"), element("stage"), element("status")];
const output = new Output(element("output"));
const editor = new Editor(element("editor"), noteEdit);
const shelf = new Shelf(picker);

/** The script that is running. `source` is the last that has been offered to it, and `applied` the last that it has taken. */
let running: { worker: Worker; source: string; applied: string; isLive: boolean } | undefined;
let editTimer: number | undefined;
let isSaved = true;

const note = (text: string) => output.write([{ stream: "note", text: `${text}\n` }]);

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
  running = { worker, source: editor.source, applied: editor.source, isLive: false };
  worker.onmessage = ({ data }) => running?.worker === worker && receive(data);
  worker.onerror = (event) => running?.worker === worker && stop("failed", event.message ?? "Lua could not be loaded");
  worker.postMessage({ type: "run", source: running.source, canvas } satisfies Request, [canvas]);
  stopButton.disabled = false;
  showStatus("busy", "Running");
}

function noteEdit(): void {
  const wasSaved = isSaved;
  isSaved = shelf.save(editor.source);
  if (wasSaved && !isSaved) note("This browser will not keep the script. Share makes a link that holds it.");
  forgetLink();
  scheduleEdit();
}

function scheduleEdit(): void {
  clearTimeout(editTimer);
  editTimer = setTimeout(() => {
    if (!running?.isLive || running.source === editor.source) return;
    running.source = editor.source;
    if (isSameProgram(running.applied, running.source)) {
      running.worker.postMessage({ type: "edit", source: running.source } satisfies Request);
    } else {
      editor.clearError();
      showStatus("busy", "This is another program: press Run to start it");
    }
  }, EDIT_DELAY_MILLISECONDS);
}

function receive(report: Report): void {
  switch (report.type) {
    case "output":
      output.write(report.pieces);
      break;
    case "finished":
      stop("idle", `Finished in ${report.milliseconds.toFixed(0)} ms`);
      break;
    case "exited":
      stop(report.status === 0 ? "idle" : "failed", `Exited with status ${report.status}`);
      break;
    case "live":
      if (running) running.isLive = true;
      stage.hidden = false;
      showStatus("live", "Live: edits apply as you type");
      scheduleEdit();
      break;
    case "reloaded":
      editor.clearError();
      if (running) running.applied = report.source;
      note(report.summary);
      if (running?.source === report.source) showStatus("live", `Live: ${report.summary}`);
      break;
    case "failed":
      if (report.line !== undefined) editor.markError(report.message, report.line);
      // Half-typed code fails all the time, and the status is enough for that.
      if (!running?.isLive || report.traceback) {
        output.write([{ stream: "stderr", text: `${report.message}\n${report.traceback}\n` }]);
      }
      if (running?.isLive) showStatus("failed", report.message);
      else stop("failed", report.line === undefined ? "Failed" : `Failed at line ${report.line}`);
  }
}

function showScript(): void {
  reset();
  editor.source = shelf.source;
}

/** The address must not go on holding a script that the page no longer shows. */
function forgetLink(): void {
  if (isLink(location.hash)) history.replaceState(null, "", location.pathname + location.search);
}

async function share(): Promise<void> {
  const link = await linkTo(editor.source);
  history.replaceState(null, "", link);
  try {
    await navigator.clipboard.writeText(link);
    note("A link to this script has been copied.");
  } catch {
    note("The address of this page now holds the script. Copy it to share that.");
  }
}

/** Shows the script of the link that the page is at. It is someone else's, so it waits for Run. */
async function openLink(): Promise<void> {
  if (!isLink(location.hash)) return;
  try {
    shelf.receive(await scriptIn(location.hash));
    showScript();
    showStatus("idle", "This script came from a link: press Run to start it");
  } catch {
    showScript();
    showStatus("failed", "The script in this link is damaged or too long");
  }
}

picker.addEventListener("change", () => {
  shelf.pick(picker.value);
  forgetLink();
  showScript();
});
element("share").addEventListener("click", share);
addEventListener("hashchange", openLink);
addEventListener("beforeunload", (event) => isSaved || isLink(location.hash) || event.preventDefault());
runButton.addEventListener("click", run);
stopButton.addEventListener("click", () => stop("idle", "Stopped"));
addEventListener("keydown", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  if (event.key === "Enter") run();
  else if (event.key === ".") stopButton.click();
  else return;
  event.preventDefault();
});
showScript();
if (isLink(location.hash)) openLink();
else if (shelf.isFirstExample && !matchMedia("(prefers-reduced-motion: reduce)").matches) run();
