// Drives the built playground in headless Chromium: the one that CHROMIUM names, or else the one on the PATH.
// With SCREENSHOTS set to a folder, it saves what it sees there.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, before, test } from "node:test";
import { context } from "esbuild";
import { chromium } from "playwright-core";
import { web } from "../tools/cargo.js";

const { CHROMIUM, PATH, SCREENSHOTS } = process.env;
let server, browser, page;
const pageErrors = [];

before(async () => {
  const candidates = PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = CHROMIUM ?? candidates.find(existsSync);
  assert.ok(executablePath, "there is no chromium on the PATH: set CHROMIUM");
  server = await context({});
  const { port } = await server.serve({ servedir: join(web, "playground/dist"), host: "127.0.0.1", port: 0 });
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  page = await browser.newPage({ viewport: { width: 1280, height: 760 } });
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => pageErrors.push(error));
  await page.goto(`http://127.0.0.1:${port}/`);
});

after(async () => {
  await browser?.close();
  await server?.dispose();
  assert.deepEqual(pageErrors, []);
});

const shows = (id, text) => page.locator(`#${id}`, { hasText: text }).waitFor();
const screenshot = (name) => SCREENSHOTS && page.screenshot({ path: join(SCREENSHOTS, `${name}.png`) });

async function enter(source) {
  await page.focus(".cm-content");
  await page.keyboard.press("Control+a");
  await page.keyboard.insertText(source);
}

async function run(source) {
  await enter(source);
  await page.keyboard.press("Control+Enter");
}

async function runExample(title) {
  await page.selectOption("#example", title);
  await page.click("#run");
}

/** Waits until the canvas has a colour at its centre. */
const paints = (colour) =>
  page.waitForFunction((expected) => {
    const probe = new OffscreenCanvas(1, 1).getContext("2d");
    probe.drawImage(document.querySelector("canvas"), -480, -360);
    return probe.getImageData(0, 0, 1, 1).data.join() === expected;
  }, `${colour},255`);

test("the first example draws, and takes an edit", async () => {
  await shows("status", "Live");
  await paints([0xdf, 0xe4, 0xf2]);
  await page.locator(".cm-line", { hasText: "local GRAVITY" }).click();
  await page.keyboard.press("End");
  await page.keyboard.press("Shift+ArrowLeft");
  await page.keyboard.press("Shift+ArrowLeft");
  await page.keyboard.insertText("120");
  await shows("output", "TRAIL");
  assert.equal((await page.textContent("#output")).match(/probes launched/g).length, 1);
  if (SCREENSHOTS) await page.waitForTimeout(4000);
  await screenshot("playground");
});

test("a live script keeps its state through good edits and bad", async () => {
  const script = (body) => `local seen = {}
    function draw(canvas) ${body} canvas:fillRect(0, 0, 960, 720) end`;
  await run(script("seen.colour = 'blue' canvas.fillStyle = 'red'"));
  await paints([255, 0, 0]);
  await enter(script("= ="));
  await shows("status", "main:2:");
  await enter(script("print('stuck') while true do end"));
  await shows("output", "stuck");
  await enter(script("canvas.fillStyle = seen.colour"));
  await paints([0, 0, 255]);
  assert.equal(await page.locator(".cm-lintRange-error").count(), 0);
});

test("examples run to their end", async () => {
  await runExample("Coroutines");
  await shows("status", "Finished");
  assert.equal((await page.textContent("#output")).match(/\n/g).length, 6);
  await runExample("Awaiting promises");
  await shows("status", "Finished");
  assert.equal(await page.textContent("#output"), "3\n2\n1\nLIFT OFF\n");
});

test("an error is marked at its line", async () => {
  await runExample("Errors");
  await shows("status", "Failed at line 14");
  await shows("output", "attempt to index a nil value (field 'engine')");
  assert.equal((await page.locator(".cm-lintRange-error").allTextContents()).join(""), "print(lander.engine.thrust)");
  await screenshot("error");
});

test("an endless loop can be stopped, even one that floods the output", async () => {
  await runExample("An endless loop");
  await shows("output", "Looping");
  await page.click("#stop");
  await shows("status", "Stopped");
  await run("while true do print('again') end");
  await shows("output", "too much output");
  await page.keyboard.press("Control+.");
  await shows("status", "Stopped");
});

test("a first line chooses Lua 5.5", async () => {
  const script = "global print, _VERSION; (function(...all) print(_VERSION, all.n) end)(1, 2, 3)";
  await run(script);
  await shows("status", "Failed at line 1");
  await run(`-- Lua 5.5\n${script}`);
  await shows("status", "Finished");
  assert.equal(await page.textContent("#output"), "Lua 5.5\t3\n");
});

test("output stays text", async () => {
  await run(`print("<b>bold</b>") error("<i>slanted</i>")`);
  await shows("output", "<i>slanted</i>");
  await shows("output", "<b>bold</b>");
  assert.equal(await page.locator("b, i").count(), 0);
});

const source = () => page.locator(".cm-content").innerText();

test("a script outlasts the page, and picking an example", async () => {
  await page.selectOption("#example", "Coroutines");
  await enter("print('mine')");
  const title = await page.inputValue("#example");
  await page.reload();
  assert.deepEqual([await source(), await page.textContent("#status")], ["print('mine')", "Ready"]);
  await page.selectOption("#example", "Errors");
  await enter("print('another')");
  await page.selectOption("#example", title);
  assert.equal(await source(), "print('mine')");
  await page.selectOption("#example", "Coroutines");
  assert.match(await source(), /permute/);
});

test("a link holds a script, which runs only when asked to", async () => {
  const script = "print('mōōn <&> +/=')";
  await enter(script);
  await page.click("#share");
  await page.waitForURL(/#script=/);
  const visitor = await browser.newPage();
  await visitor.goto(page.url());
  await visitor.locator("#status", { hasText: "came from a link" }).waitFor();
  assert.deepEqual([await visitor.locator(".cm-content").innerText(), visitor.workers().length], [script, 0]);
  await visitor.click("#run");
  await visitor.locator("#output", { hasText: "mōōn <&> +/=" }).waitFor();
  await visitor.goto(page.url().slice(0, -6));
  await visitor.locator("#status", { hasText: "damaged" }).waitFor();
  await visitor.close();
});

test("a script that is typed over a live one is not merged into it", async () => {
  await runExample("Orbits, edited live");
  await shows("status", "Live");
  const sum = (last) => `local sum = 0\nfor i = 1, ${last} do sum = sum + i end\nprint(sum)`;
  await enter(sum(10));
  await shows("status", "another program");
  await run(sum(20));
  await shows("status", "Finished");
  assert.equal(await page.textContent("#output"), "210\n");
});

test("an edit or a frame that never ends is stopped, and the status says what an edit did", async () => {
  const script = (top, body, start = 0) => `local n = ${start}\n${top}\nfunction draw() n = n + 1 ${body} end`;
  await run(script("", ""));
  await shows("status", "Live");
  await enter(script("while n do end", ""));
  await shows("status", "so it was not applied");
  await enter(script("", "while n do end"));
  await shows("status", "draw ran for over");
  assert.equal(await page.getAttribute("#status", "data-state"), "failed");
  await enter(script("", "", 5));
  await shows("status", "Live: patched draw; run n");
});

test("each run draws other random numbers", async () => {
  const drawn = new Set();
  for (let count = 0; count < 2; count++) {
    await run("print(math.random(0))");
    await shows("status", "Finished");
    drawn.add(await page.textContent("#output"));
  }
  assert.equal(drawn.size, 2);
});

test("long output is whole, and can be read while more comes", async () => {
  await run(`for i = 1, 3000 do print(i, i * i, "a") end for i = 1, 1e9 do print("more" .. i) delay(0.02):await() end`);
  await shows("output", "more3");
  assert.equal((await page.textContent("#output")).match(/\ta\n/g).length, 3000);
  const pane = page.locator("#output");
  await pane.evaluate((element) => element.scrollTo(0, 100));
  await shows("output", `more${(await page.textContent("#output")).match(/more/g).length + 20}`);
  assert.equal(await pane.evaluate((element) => element.scrollTop), 100);
});

test("an exit is no failure, and warnings are shown", async () => {
  await run("print('first') warn('careful') os.exit(0)");
  await shows("status", "Exited with status 0");
  assert.equal(await page.getAttribute("#status", "data-state"), "idle");
  assert.equal(await page.textContent("#output"), "first\nLua warning: careful\n");
});

test("Tab reaches each control, and leaves the editor", async () => {
  await page.focus("#example");
  const visited = [];
  for (let count = 0; count < 3; count++) {
    await page.keyboard.press("Tab");
    visited.push(await page.evaluate(() => document.activeElement.closest("[id]").id));
  }
  assert.deepEqual(visited, ["run", "editor", "output"]);
});

for (const [name, screen] of Object.entries({
  narrow: { width: 360, height: 740 },
  sideways: { width: 844, height: 340 },
  small: { width: 568, height: 320 },
})) {
  test(`everything fits a ${name} screen`, async () => {
    await page.setViewportSize(screen);
    await runExample("Orbits, edited live");
    await paints([0xdf, 0xe4, 0xf2]);
    for (const id of ["share", "example", "run", "stop", "editor", "stage", "output", "status"]) {
      const { x, y, width, height } = await page.locator(`#${id}`).boundingBox();
      assert.ok(x >= 0 && x + width <= screen.width && y + height <= screen.height, id);
      assert.ok(height > (id === "output" ? 80 : 20), `${id} is ${height} px high`);
    }
    await screenshot(name);
  });
}
