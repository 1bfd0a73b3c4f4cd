// Attaching to a running host: the example `editor_tools`.

const assert = require("node:assert/strict");
const { once } = require("node:events");
const net = require("node:net");
const path = require("node:path");
const readline = require("node:readline");
const { test } = require("node:test");
const { Session } = require("./session.js");

const SCRIPT = path.join(__dirname, "../../../examples/editor_tools/scripts/mission.lua");

async function attach(session, port, breakpoints) {
  const socket = net.connect(port, "127.0.0.1");
  session.connect(socket, socket);
  await session.begin("attach", {}, breakpoints);
  return socket;
}

test("clients attach to a host one after another, and it runs on without them", { timeout: 90_000 }, async (test) => {
  const first = new Session(test);
  const lines = readline.createInterface(first.spawn("examples/editor_tools", ["--debug", "0"]).stdout);
  const port = Number(/:(\d+)/.exec((await once(lines, "line"))[0])[1]);

  const socket = await attach(first, port);
  await first.configurationDoneRequest();
  await Promise.all([
    first.waitForEvent("stopped"),
    first.breakAt(SCRIPT, [{ line: 9, condition: "lander.fuel > 0" }]),
  ]);
  first.frames = await first.stack(1);
  assert.equal(first.frames[0].name, "M.steer");
  const lander = await first.evaluate("lander");
  assert.deepEqual(Object.keys(await first.contents(lander)), ["altitude", "speed", "fuel"]);
  assert.equal((await first.assign(lander, "fuel", "500")).body.value, "500.0");
  await first.evaluate("print 'from the editor'");
  assert.match(first.output.stdout, /from the editor\n/);
  await assert.rejects(first.terminateRequest(), /only the host/);
  socket.destroy();

  const second = new Session(test);
  const last = await attach(second, port);
  assert.match(await second.run("pause"), /^pause M.steer/);
  await second.disconnectRequest({ terminateDebuggee: true });
  last.destroy();
  await once(lines, "line");
  assert.equal(first.process.exitCode, null);
});
