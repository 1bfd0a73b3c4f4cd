// A debugging session, through Microsoft's own test client.

const { spawn } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

/** Where cargo has put the command and the examples. */
const built = process.env.PERILUNE_BUILD ?? path.join(__dirname, "../../../target/debug");

class Session extends DebugClient {
  output = { stdout: "", stderr: "", console: "" };

  /** @param {import("node:test").TestContext} test @param {Record<string, string | Buffer>} files */
  constructor(test, files = {}) {
    super("", "", "perilune");
    this.defaultTimeout = 30_000;
    this.folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "perilune débug ")));
    for (const [name, text] of Object.entries(files)) fs.writeFileSync(this.file(name), text);
    this.on("output", ({ body }) => {
      this.output[body.category] += body.output;
    });
    this.exited = new Promise((resolve) => this.once("exited", ({ body }) => resolve(body.exitCode)));
    test.after(() => {
      this.process?.kill();
      fs.rmSync(this.folder, { recursive: true });
    });
  }

  /** @param {string} name */
  file(name) {
    return path.resolve(this.folder, name);
  }

  /** @param {string} program @param {string[]} args @param {string} [cwd] */
  spawn(program, args, cwd) {
    this.process = spawn(path.resolve(built, program), args, { cwd });
    this.ended = new Promise((resolve) => this.process.once("exit", resolve));
    return this.process;
  }

  /** Sets up as an editor does. `breakpoints` has lines or whole breakpoints, by file. */
  async begin(request, settings, breakpoints = {}) {
    await Promise.all([this.waitForEvent("initialized"), this.initializeRequest()]);
    await this.send(request, settings);
    for (const [name, list] of Object.entries(breakpoints)) this.verified = await this.breakAt(name, list);
  }

  /** Launches `main.lua`, which starts at `run` or `finish`. */
  async prepare(breakpoints, settings = {}) {
    const { stdout, stdin } = this.spawn("perilune", ["--dap"]);
    this.connect(stdout, stdin);
    await this.begin("launch", { program: this.file("main.lua"), cwd: this.folder, ...settings }, breakpoints);
    return this;
  }

  async breakAt(name, list) {
    const breakpoints = list.map((line) => (typeof line === "number" ? { line } : line));
    return (await this.setBreakpointsRequest({ source: { path: this.file(name) }, breakpoints })).body.breakpoints;
  }

  /** Sends a request, waits for the next stop, and gives it as `reason function:line`. */
  async run(request = this.stopped ? "continue" : "configurationDone", threadId = this.stopped?.threadId ?? 1) {
    [{ body: this.stopped }] = await Promise.all([this.waitForEvent("stopped"), this.send(request, { threadId })]);
    this.frames = await this.stack(this.stopped.threadId);
    return `${this.stopped.reason} ${this.frames[0].name}:${this.frames[0].line}`;
  }

  /** Runs to the end, which must come without a stop, and gives the exit status. */
  async finish() {
    const stopped = new Promise((resolve) => this.once("stopped", ({ body }) => resolve(body)));
    await this.send(this.stopped ? "continue" : "configurationDone", { threadId: 1 });
    return Promise.race([this.exited, stopped]);
  }

  async stack(threadId) {
    return (await this.stackTraceRequest({ threadId })).body.stackFrames;
  }

  async scope(name, frame = this.frames[0]) {
    const { scopes } = (await this.scopesRequest({ frameId: frame.id })).body;
    return scopes.find((scope) => scope.name === name);
  }

  /** The values in a scope or a variable, by name. */
  async contents({ variablesReference }, page = {}) {
    const { variables } = (await this.variablesRequest({ variablesReference, ...page })).body;
    return Object.fromEntries(variables.map(({ name, value }) => [name, value]));
  }

  async evaluate(expression, frame = this.frames[0]) {
    return (await this.evaluateRequest({ expression, frameId: frame.id })).body;
  }

  async value(expression, frame) {
    return (await this.evaluate(expression, frame)).result;
  }

  assign({ variablesReference }, name, value) {
    return this.setVariableRequest({ variablesReference, name, value });
  }
}

module.exports = { Session };
