// `perilune --dap`, as an editor uses it.

const assert = require("node:assert/strict");
const { once } = require("node:events");
const fs = require("node:fs");
const { test } = require("node:test");
const { setTimeout: sleep } = require("node:timers/promises");
const { Session } = require("./session.js");

const LIMIT = { timeout: 90_000 };

/** A test in each of the three modes, whose script has these lines. */
function inEveryMode(name, lines, breakpoints, body, { files = {}, options = [] } = {}) {
  for (const mode of ["-no-jit", "-jit", "-jit=eager"]) {
    test(`${name} (${mode})`, LIMIT, async (test) => {
      const session = new Session(test, { "main.lua": lines.join("\n"), ...files });
      const byFile = Array.isArray(breakpoints) ? { "main.lua": breakpoints } : breakpoints;
      await body(await session.prepare(byFile, { runtimeArgs: [mode, ...options] }));
    });
  }
}

const CALLS = [
  "local scale = 2",
  "local function double(x)",
  "  local y = x * scale",
  "  return y",
  "end",
  "",
  "local function sum(a, b, ...)",
  "  local total = double(a)",
  "  total = total + double(b)",
  "  return total",
  "end",
  "local result = sum(1, 2, 'more')",
  "print(result)",
];

inEveryMode("steps go in, over and out", CALLS, [12], async (session) => {
  assert.equal(await session.run(), "breakpoint main chunk:12");
  const stops = [];
  for (const step of ["stepIn", "next", "stepIn", "next", "next", "next", "stepOut"])
    stops.push(await session.run(step));
  const expected = ["sum:8", "sum:9", "double:3", "double:4", "sum:9", "sum:10", "main chunk:13"];
  assert.deepEqual(
    stops,
    expected.map((place) => `step ${place}`),
  );
  assert.deepEqual([await session.finish(), session.output.stdout], [0, "6\n"]);
});

inEveryMode("variables are read and changed in any frame", CALLS, [4], async (session) => {
  assert.equal(await session.run(), "breakpoint double:4");
  const [, caller] = session.frames;
  assert.deepEqual(
    session.frames.map(({ name, line }) => `${name}:${line}`),
    ["double:4", "sum:8", "main chunk:12"],
  );
  assert.equal(caller.source.path, session.file("main.lua"));
  assert.deepEqual(await session.contents(await session.scope("Locals")), { x: "1", y: "2" });
  assert.deepEqual(await session.contents(await session.scope("Locals", caller)), {
    a: "1",
    b: "2",
    "...[1]": '"more"',
  });
  await session.assign(await session.scope("Locals"), "y", "x + 99");
  await session.assign(await session.scope("Upvalues"), "scale", "1000");
  await session.evaluate("b = b + 1", caller);
  assert.equal(await session.value("b, ...", caller), '3, "more"');
  await assert.rejects(session.evaluate("x.y.z"), /attempt to index/);
  await assert.rejects(session.evaluate("1 +"), /near/);
  await session.breakAt("main.lua", []);
  assert.deepEqual([await session.finish(), session.output.stdout], [0, "3100\n"]);
});

inEveryMode("a breakpoint without code moves down, or is refused", CALLS, [2, 99], async (session) => {
  assert.deepEqual(
    session.verified.map(({ verified, line }) => [verified, line]),
    [
      [true, 3],
      [false, undefined],
    ],
  );
  assert.equal(await session.run(), "breakpoint double:3");
  assert.deepEqual(session.stopped.hitBreakpointIds, [session.verified[0].id]);
});

const TABLES = [
  "local moon = setmetatable({ name = 'Io', ['a b'] = true, list = {} }, { __index = error })",
  "moon.self = moon",
  "for i = 1, 1000 do moon.list[i] = i * i end",
  "print(moon.name, moon.list[3])",
];

inEveryMode("tables are opened, paged and changed", TABLES, [4], async (session) => {
  await session.run();
  const [moon, list] = [await session.evaluate("moon"), await session.evaluate("moon.list")];
  assert.deepEqual(Object.keys(await session.contents(moon)), ["name", '["a b"]', "list", "self", "(metatable)"]);
  assert.equal(list.indexedVariables, 1000);
  assert.deepEqual(await session.contents(list, { filter: "indexed", start: 500, count: 2 }), {
    "[501]": "251001",
    "[502]": "252004",
  });
  await session.assign(moon, "name", "moon.name:upper()");
  await session.assign(list, "[3]", "false");
  await assert.rejects(session.assign(moon, "missing", "1"), /no variable/);
  assert.deepEqual([await session.finish(), session.output.stdout], [0, "IO\tfalse\n"]);
});

const LOOP = [
  "local sum = 0",
  "for i = 1, 3000 do",
  "  sum = sum + i",
  "end",
  "for k = 1, 2 do sum = sum + k end",
  "print(sum)",
];
const CONDITIONS = [
  { line: 3, condition: "i == 2500" },
  { line: 5, condition: "k", logMessage: "k is {k}, { {k} } {k.x}" },
];

inEveryMode("a condition stops and a message does not", LOOP, CONDITIONS, async (session) => {
  assert.equal(await session.run(), "breakpoint main chunk:3");
  assert.equal(await session.value("sum"), `${(2499 * 2500) / 2}`);
  assert.equal(await session.finish(), 0);
  assert.match(session.output.console, /^k is 1, \{1\} <.*attempt to index.*>\nk is 2, \{2\} <.*>\n$/);
});

inEveryMode("a condition that fails stops, and says why", LOOP, [{ line: 3, condition: "i.x" }], async (session) => {
  assert.equal(await session.run(), "breakpoint main chunk:3");
  assert.match(session.output.console, /condition failed.*attempt to index/);
});

const SPIN = [
  "local function bump(n)",
  "  return n + 1",
  "end",
  "local count, running = 0, true",
  "while running do count = bump(count) end",
  "print(count > 0)",
];

inEveryMode("a hot loop is paused, and stops at a new breakpoint in what it has inlined", SPIN, [], async (session) => {
  await session.configurationDoneRequest();
  await sleep(500);
  assert.match(await session.run("pause"), /^pause (main chunk:5|bump:2)$/);
  await session.continueRequest({ threadId: 1 });
  await sleep(200);
  await Promise.all([session.waitForEvent("stopped"), session.breakAt("main.lua", [2])]);
  const [top, main] = await session.stack(1);
  assert.equal(`${top.name}:${top.line}`, "bump:2");
  await session.evaluate("running = false", main);
  assert.deepEqual([await session.finish(), session.output.stdout], [0, "true\n"]);
});

const ERRORS = [
  "local function fail(moon)",
  "  local orbit = moon.orbit",
  "  return orbit.height",
  "end",
  "pcall(fail, {}) coroutine.resume(coroutine.create(fail), {})",
  "for _ = 1, 2000 do fail { orbit = {} } end",
  "coroutine.wrap(function() fail { name = 'Io' } end)()",
];

inEveryMode("only an uncaught error stops: once, with its frame alive", ERRORS, [], async (session) => {
  assert.equal(await session.run(), "exception fail:3");
  assert.equal(await session.value("moon.name"), '"Io"');
  assert.match((await session.exceptionInfoRequest(session.stopped)).body.description, /main.lua:3: attempt to index/);
  assert.equal(await session.finish(), 1);
  assert.match(session.output.stderr, /main.lua:3: attempt to index a nil value \(local 'orbit'\)\nstack traceback/);
});

inEveryMode("errors need not stop", ERRORS, [], async (session) => {
  await session.setExceptionBreakpointsRequest({ filters: [] });
  assert.equal(await session.finish(), 1);
});

inEveryMode(
  "a stack overflow stops too",
  ["local function down(n) return 1 + down(n + 1) end", "down(1)"],
  [],
  async (session) => {
    assert.equal(await session.run(), "exception down:1");
    assert.match(await session.value("n"), /^\d{4,}$/);
    assert.equal(await session.finish(), 1);
  },
);

const COROUTINES = [
  "local function worker(name)",
  "  local job = coroutine.yield()",
  "  print(name, job)",
  "end",
  "local first, second = coroutine.wrap(worker), coroutine.wrap(worker)",
  "first 'one'",
  "second 'two'",
  "first 'dig'",
  "second 'fill'",
];

inEveryMode("coroutines are threads, and a step stays in its own", COROUTINES, [2], async (session) => {
  await session.run();
  const { threadId } = session.stopped;
  await session.breakAt("main.lua", []);
  assert.equal(await session.run("next"), "step worker:3");
  assert.equal(session.stopped.threadId, threadId);
  const { threads } = (await session.threadsRequest()).body;
  const names = threads.map(({ name }) => name.replace(/ \d+/, ""));
  assert.deepEqual(names, ["coroutine: worker (running)", "main", "coroutine: worker (suspended)"]);
  const [waiting] = await session.stack(threads[2].id);
  assert.deepEqual([waiting.line, await session.value("name", waiting)], [2, '"two"']);
  await session.evaluate("name = 'changed'", waiting);
  assert.equal(await session.run("stepOut"), "step main chunk:9");
  assert.deepEqual([await session.finish(), session.output.stdout], [0, "one\tdig\nchanged\tfill\n"]);
});

const game = (word) => `local M = {}\nfunction M.word()\n  local word = '${word}'\n  return word\nend\nreturn M`;
const RELOAD = [
  "local hot = require 'perilune.hot'",
  "local game = hot.require 'game'",
  "game.word()",
  "assert(hot.reload 'game')",
  "game.word()",
];

inEveryMode(
  "a breakpoint survives a hot reload",
  RELOAD,
  { "game.lua": [4] },
  async (session) => {
    assert.deepEqual([await session.run(), await session.value("word")], ["breakpoint M.word:4", '"old"']);
    fs.writeFileSync(session.file("game.lua"), game("new"));
    assert.deepEqual([await session.run(), await session.value("word")], ["breakpoint M.word:4", '"new"']);
    assert.equal(await session.finish(), 0);
  },
  { files: { "game.lua": game("old") } },
);

inEveryMode(
  "a time limit stands still during a stop",
  ["local x = 1", "for _ = 1, 1000 do end print 'in time'", "while true do end"],
  [1],
  async (session) => {
    await session.run();
    await sleep(3200);
    assert.deepEqual([await session.finish(), session.output.stdout], [124, "in time\n"]);
  },
  { options: ["--timeout", "2"] },
);

test("a breakpoint survives a save under --watch", LIMIT, async (test) => {
  const main = "local game = require 'game'\nwhile true do game.word() end";
  const session = new Session(test, { "main.lua": main, "game.lua": game("old") });
  await session.prepare({ "game.lua": [4] }, { runtimeArgs: ["--watch"] });
  await session.run();
  fs.writeFileSync(session.file("game.lua"), game("new"));
  while ((await session.value("word")) === '"old"') assert.equal(await session.run(), "breakpoint M.word:4");
  assert.equal(await session.value("word"), '"new"');
});

const HOT = [
  "local function hot(n) return n * 2 end",
  "local function cold()",
  "  return 'never'",
  "end",
  "local sum = 0 for i = 1, 1000000 do sum = sum + hot(i) if sum < 0 then cold() end end",
];

test("only a function with a breakpoint leaves compiled code", LIMIT, async (test) => {
  const session = await new Session(test, { "main.lua": HOT.join("\n") }).prepare(
    { "main.lua": [3] },
    { runtimeArgs: ["--jit-stats"] },
  );
  assert.equal(await session.finish(), 0);
  assert.match(session.output.stderr, / 1 {2}loop at .*main.lua:5/);
});

test("a script as people save it stops on entry, and gets its arguments", LIMIT, async (test) => {
  const text = Buffer.from("\xef\xbb\xbf#!/usr/bin/lua\r\nlocal word = 'caf\xe9'\r\nprint(...)\r\n", "latin1");
  const session = await new Session(test, { "main.lua": text }).prepare(
    { "main.lua": [3] },
    { stopOnEntry: true, args: ["-i", "a b"] },
  );
  assert.deepEqual([await session.run(), await session.run()], ["entry main chunk:2", "breakpoint main chunk:3"]);
  assert.equal(await session.value("word"), '"caf\\xe9"');
  assert.deepEqual([await session.finish(), session.output.stdout], [0, "-i\ta b\n"]);
});

test("all output is sent as events, and the protocol is no script's input", LIMIT, async (test) => {
  const script = "io.write('é', 1) io.stderr:write 'oops' print(io.read()) os.execute 'cat; echo child' os.exit(3)";
  const session = await new Session(test, { "main.lua": script }).prepare();
  assert.equal(await session.finish(), 3);
  assert.deepEqual(session.output, { stdout: "é1nil\nchild\n", stderr: "oops", console: "" });
});

test("a chunk without a file is sent as text", LIMIT, async (test) => {
  const session = await new Session(test, { "main.lua": "local f = load('local a = 1\\nreturn a')\nf()" }).prepare({
    "main.lua": [2],
  });
  await session.run();
  await session.run("stepIn");
  const { source } = session.frames[0];
  assert.equal(
    (await session.sourceRequest({ source, sourceReference: source.sourceReference })).body.content,
    "local a = 1\nreturn a",
  );
  await session.setBreakpointsRequest({ source, breakpoints: [{ line: 2 }] });
  assert.equal(await session.run(), "breakpoint main chunk:2");
});

test("an evaluation that never ends is given up", LIMIT, async (test) => {
  const session = await new Session(test, { "main.lua": CALLS.join("\n") }).prepare({ "main.lua": [13] });
  await session.run();
  await assert.rejects(session.evaluate("while true do end"), /time limit/);
  assert.deepEqual([await session.finish(), session.output.stdout], [0, "6\n"]);
});

test("a malformed message gets an error, and the session goes on", LIMIT, async (test) => {
  const session = await new Session(test, { "main.lua": CALLS.join("\n") }).prepare({ "main.lua": [13] });
  await session.run();
  const framed = (body) => `Content-Length: ${body.length}\r\n\r\n${body}`;
  for (const [bytes, problem] of [
    [framed("{not json"), /not JSON/],
    [framed("[]"), /needs a 'seq'/],
    ["Content-Length: many\r\n\r\n{}", /Content-Length/],
    ["Content-Length: 99999999999\r\n\r\n", /too long/],
  ]) {
    const answer = once(session.process.stdout, "data");
    session.process.stdin.write(bytes);
    assert.match(`${await answer}`, problem);
  }
  await assert.rejects(session.send("fly"), /not supported/);
  await assert.rejects(session.send("scopes", { frameId: "top" }), /'frameId' must be/);
  await assert.rejects(session.send("variables", { variablesReference: 77 }), /no variables/);
  await assert.rejects(session.send("next", { threadId: 9 }), /no thread/);
  assert.equal(await session.value("result"), "6");
});

const WRITES = "for _ = 1, 3 do\n  print 'on'\nend\nio.open('done', 'w'):close()";

test("a client that vanishes lets the program go on", LIMIT, async (test) => {
  const session = await new Session(test, { "main.lua": WRITES }).prepare({ "main.lua": [2] });
  await session.run();
  session.process.stdin.destroy();
  session.process.stdout.destroy();
  assert.deepEqual([await session.ended, fs.existsSync(session.file("done"))], [0, true]);
});

test("a client that disconnects ends the program that it launched", LIMIT, async (test) => {
  const session = await new Session(test, { "main.lua": WRITES }).prepare({ "main.lua": [2] });
  await session.run();
  await session.disconnectRequest();
  await session.ended;
  assert.equal(fs.existsSync(session.file("done")), false);
});

test("a program that is missing is reported", LIMIT, async (test) => {
  const session = await new Session(test).prepare();
  assert.equal(await session.finish(), 1);
  assert.match(session.output.stderr, /cannot open .*main.lua/);
});
