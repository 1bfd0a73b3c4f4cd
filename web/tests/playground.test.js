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

test("output stays text", async () => {
  await run(`print("<b>bold</b>") error("<i>slanted</i>")`);
  await shows("output", "<i>slanted</i>");
  await shows("output", "<b>bold</b>");
  assert.equal(await page.locator("b, i").count(), 0);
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

test("everything fits a narrow screen", async () => {
  await page.setViewportSize({ width: 360, height: 740 });
  await runExample("Orbits, edited live");
  await paints([0xdf, 0xe4, 0xf2]);
  for (const id of ["example", "run", "stop", "editor", "stage", "output", "status"]) {
    const { x, y, width, height } = await page.locator(`#${id}`).boundingBox();
    assert.ok(x >= 0 && x + width <= 360 && y + height <= 740 && height > 20, id);
  }
  await screenshot("narrow");
});
