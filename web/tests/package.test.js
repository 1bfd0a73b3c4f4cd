import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { Lua, LuaError, LuaReference, multiple } from "perilune";
import { web } from "../tools/cargo.js";

/** A test with a new runtime. */
function luaTest(name, body, options) {
  test(name, async () => {
    const lua = await Lua.create(options);
    await body(lua);
    lua.close();
  });
}

const fail = (exception) => () => {
  throw exception;
};
const is = (expected) => (actual) => actual === expected;

test("a runtime speaks the version of Lua that it is made for", async () => {
  const [old, current] = [await Lua.create(), await Lua.create({ version: "5.5" })];
  assert.deepEqual([old.run("return _VERSION"), current.run("return _VERSION")], ["Lua 5.4", "Lua 5.5"]);
  assert.equal(current.run("global function count(...rest) return rest.n end return count(7, 8)"), 2);
  await assert.rejects(Lua.create({ version: 5.5 }), RangeError);
});

luaTest("plain values cross both ways", (lua) => {
  const values = [true, 1, -0, 1.5, 2n ** 62n, "mōōn\0", new Uint8Array([255, 0]), undefined, Number.NaN];
  assert.deepEqual(lua.call(lua.load("return ..."), values), values);
  const numberType = lua.run("return math.type");
  assert.deepEqual([numberType(3), numberType(3.5), numberType(2 ** 60)], ["integer", "float", "float"]);
  assert.throws(() => numberType(2n ** 64n), /must fit in 64 bits/);
  assert.throws(() => numberType(Symbol()), /symbol/);
  assert.throws(() => lua.run(42), TypeError);
});

luaTest("objects keep their identity on both sides", (lua) => {
  const [echo, same] = [lua.load("return ..."), lua.run("return rawequal")];
  const ours = [{}, () => {}, lua.run("return {}"), echo, lua.run("return coroutine.create(print)")];
  for (const value of ours) assert.ok(echo(value) === value && same(value, value));
  assert.ok(ours[4] instanceof LuaReference && ours[4].type === "thread");
});

luaTest("a table is shared, not copied", (lua) => {
  const table = lua.run("shared = { 'a', 'b' } return shared");
  table.set("key", 7);
  assert.deepEqual([lua.run("return shared.key"), table.length, table.get(2)], [7, 2, "b"]);
  assert.deepEqual(Object.fromEntries(table), { 1: "a", 2: "b", key: 7 });
});

luaTest("scripts use JavaScript's objects, but not their prototypes", (lua) => {
  const object = { list: [10, 20], map: new Map(), pair: () => multiple(1, 2) };
  const script = lua.load(`local object = ...
    object.map:set("key", #object.list + object.list[1] + select("#", object.pair()))
    object.keys = ""
    for key, value in pairs(object.list) do object.keys = object.keys .. key .. "=" .. value .. " " end
    return object.constructor or object.__proto__ or pcall(function() object.__proto__ = {} end)`);
  assert.equal(script(object), false);
  assert.deepEqual([object.map.get("key"), object.keys], [14, "1=10 2=20 "]);
});

luaTest("an exception is caught by pcall, held across a yield, and rethrown as the same object", (lua) => {
  const exception = new RangeError("too far");
  const step = lua.load(`local fail = ...
    return coroutine.wrap(function()
      local _, caught = pcall(fail)
      coroutine.yield(caught.message, tostring(caught))
      collectgarbage()
      error(caught)
    end)`)(fail(exception));
  assert.deepEqual(lua.call(step), ["too far", "RangeError: too far"]);
  assert.throws(step, is(exception));
});

luaTest("a Lua error is an exception, and the next call answers", (lua) => {
  const expected = { name: "LuaError", kind: "runtime", message: "script:2: no", line: 2, traceback: /main chunk/ };
  assert.throws(() => lua.run("\nerror('no')"), expected);
  assert.throws(() => lua.run("\n\nx ="), { kind: "syntax", chunk: "script", line: 3 });
  assert.throws(
    () => lua.run("error { code = 7 }"),
    (error) => error instanceof LuaError && error.value.get("code") === 7 && error.line === 1,
  );
  assert.throws(() => lua.run("os.exit(3)"), { kind: "halt" });
  assert.equal(lua.run("return 6 * 7"), 42);
});

luaTest("a thrown table passes through JavaScript unchanged", (lua) => {
  const script = lua.load("local thrown = {} return select(2, pcall(..., function() error(thrown) end)) == thrown");
  assert.ok(script((callback) => callback()));
});

luaTest("endless recursion through JavaScript is an error", (lua) => {
  lua.globals.set("bounce", (callback) => callback());
  assert.throws(() => lua.run("local function again() bounce(again) end again()"), /stack overflow/);
  assert.equal(lua.run("return 1"), 1);
});

luaTest("a script awaits promises, inside coroutines and builtins too", async (lua) => {
  const exception = new Error("refused");
  lua.globals.set("later", (value) => delay(1, value));
  lua.globals.set("refuse", () => delay(1).then(fail(exception)));
  const script = "return coroutine.wrap(string.gsub)('ab', '.', function(c) return later(c .. c):await() end)";
  assert.deepEqual(await Promise.all([lua.runAsync(script), lua.runAsync("return later(1):await()")]), ["aabb", 1]);
  assert.equal(await lua.runAsync("return select(2, pcall(function() refuse():await() end))"), exception);
  await assert.rejects(lua.runAsync("refuse():await()"), is(exception));
  assert.throws(() => lua.run("later(1):await()"), LuaError);
});

luaTest("a busy script leaves the event loop its turns, and can be cancelled", async (lua) => {
  lua.globals.set("ready", () => Promise.resolve());
  for (const wait of ["", "ready():await()", "never:await()"]) {
    const controller = new AbortController();
    lua.globals.set("never", new Promise(() => {}));
    lua.globals.set("abortSoon", () => setTimeout(() => controller.abort()));
    const script = `closed = false
      local _ <close> = setmetatable({}, { __close = function() closed = true end })
      abortSoon()
      while true do ${wait} end`;
    await assert.rejects(lua.runAsync(script, { signal: controller.signal }), { name: "AbortError" });
    assert.equal(lua.globals.get("closed"), true);
  }
});

test("no script outlasts the time limit", async () => {
  const lua = await Lua.create({ timeLimit: 200 });
  const script = "while true do pcall(function() while true do end end) end";
  assert.throws(() => lua.run(script), { kind: "halt" });
  await assert.rejects(lua.runAsync(script), { kind: "halt" });
  assert.equal(lua.run("return 1"), 1);
  await assert.rejects(Lua.create({ timeLimit: -1 }), RangeError);
});

luaTest(
  "the memory limit is an error",
  (lua) => {
    assert.throws(() => lua.run("local list = {} while true do list[#list + 1] = {} end"), { kind: "memory" });
    assert.equal(lua.run("return 1"), 1);
  },
  { memoryLimit: 4 << 20 },
);

luaTest("a reload changes code and keeps state", (lua) => {
  const version = (step) => `local n = 0 return { next = function() n = n + ${step} return n end }`;
  const next = lua.boot("counter", version(1)).get("next");
  assert.equal(next(), 1);
  assert.match(lua.reload("counter", version(10)), /patched/);
  assert.throws(() => lua.reload("counter", version("")), { kind: "syntax" });
  assert.deepEqual([next(), lua.run("return require('counter').next()")], [11, 21]);
});

luaTest("a reload that takes too long changes nothing", (lua) => {
  const counter = lua.boot("counter", "local M = { n = 1 } return M");
  const endless = "local M = { n = 1 } while true do M.n = M.n + 1 end return M";
  assert.throws(() => lua.reload("counter", endless, { timeLimit: 20 }), { kind: "halt", exitStatus: undefined });
  assert.equal(counter.get("n"), 1);
});

luaTest("an exit gives its status", (lua) => {
  assert.throws(() => lua.run("os.exit(3)"), { kind: "halt", exitStatus: 3 });
});

test("warnings are written once they are on", async () => {
  const written = [];
  const lua = await Lua.create({ stderr: (text) => written.push(text) });
  lua.run("warn('unseen') warn('@on') warn('low ', 'fuel')");
  assert.deepEqual(written, ["Lua warning: low fuel\n"]);
});

test("each process draws other random numbers", () => {
  for (const prelude of ["", "math.randomseed()"]) {
    const script = `import { Lua } from "perilune"; (await Lua.create()).run("${prelude} print(math.random(0))")`;
    const draw = () => execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd: web }).toString();
    assert.notEqual(draw(), draw());
  }
});

test("the host supplies output, modules and the time", async () => {
  let output = "";
  const stdout = (text) => {
    output += text;
  };
  const lua = await Lua.create({ stdout, findModule: (name) => (name === "greeting" ? "return 'é'" : undefined) });
  lua.run("local text = require 'greeting' io.write(text:sub(1, 1)):flush() io.write(text:sub(2))");
  assert.equal(output, "é");
  assert.throws(() => lua.run("require 'other'"), /no module 'other' from the host/);
  assert.ok(Math.abs(lua.run("return os.time()") - Date.now() / 1000) < 60);
});

luaTest("closing cancels what waits, and cannot be done from inside", async (lua) => {
  assert.throws(() => lua.load("(...)()")(() => lua.close()), /while it runs/);
  const waiting = lua.callAsync(lua.load("(...):await()"), [new Promise(() => {})]);
  await delay(1);
  lua.close();
  await assert.rejects(waiting, /closed/);
  assert.throws(() => lua.run("return 1"), /closed/);
});
