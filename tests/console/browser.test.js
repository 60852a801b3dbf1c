// The console of a running `superdispatch demo`, in Chromium. `.ci/checks/console.sh` runs this.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { after, afterEach, test } from "node:test";
import axe from "axe-core";
import { chromium } from "playwright-core";

const { SUPERDISPATCH = "superdispatch", CHROMIUM, CONSOLE_PICTURES } = process.env;
const MARKUP = "Strip <b>tags</b> & <img src=x> from the corpus";
const DESK = { width: 1180, height: 820 };
const PHONE = { width: 360, height: 740 };

/** @type {import("node:child_process").ChildProcess[]} */
const demos = [];
const endDemos = () => demos.forEach((demo) => demo.kill());
process.on("exit", endDemos);

/**
 * Starts a demo, and gives the address and the token that it prints.
 * @param {string[]} options
 * @returns {Promise<{address: string, token: string}>}
 */
function startDemo(...options) {
  const demo = spawn(SUPERDISPATCH, ["demo", "--seconds", "300", ...options], { stdio: ["ignore", "pipe", "inherit"] });
  demos.push(demo);
  return new Promise((resolve, reject) => {
    let printed = "";
    demo.on("exit", () => reject(new Error(`the demo ended early:\n${printed}`)));
    demo.stdout.on("data", (chunk) => {
      printed += chunk;
      const found = /^Console +(\S+)\n.*token +(\S+)\n/im.exec(printed);
      if (found) resolve({ address: found[1], token: found[2] });
    });
  });
}

let { address, token } = await startDemo();

const browser = await chromium.launch({ executablePath: CHROMIUM });
const context = await browser.newContext({ viewport: DESK });
const page = await context.newPage();
page.setDefaultTimeout(60_000);
after(async () => {
  await browser.close();
  endDemos();
});

/** @type {string[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
page.on("request", (request) => {
  if (new URL(request.url()).origin !== new URL(address).origin || request.url().includes(token)) faults.push(request.url());
});
afterEach(() => assert.deepEqual(faults.splice(0), []));

/**
 * Loads `path` until it shows `selector`: the demo takes its time.
 * @param {string} path
 * @param {string} selector
 */
async function visitUntil(path, selector) {
  for (let tries = 0; tries < 120; tries++) {
    await page.goto(address + path);
    if (await page.locator(selector).count()) return;
    await page.waitForTimeout(500);
  }
  assert.fail(`${path} never showed ${selector}`);
}

/**
 * The page fits the screen and passes axe, on a desk in the light and on a phone in the dark.
 * @param {string} name
 */
async function looksRight(name) {
  for (const [colorScheme, viewport] of /** @type {const} */ ([["dark", PHONE], ["light", DESK]])) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    if (CONSOLE_PICTURES) await page.screenshot({ path: `${CONSOLE_PICTURES}/${name}-${colorScheme}.png`, fullPage: true });
    assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= viewport.width, `${name} is too wide`);
    /** @type {axe.AxeResults} */
    const { violations } = await page.evaluate(`${axe.source}; axe.run({ preload: false })`);
    assert.deepEqual(violations.map(({ id, nodes }) => `${name}, ${colorScheme}: ${id}: ${nodes[0].html}`), []);
  }
}

test("signing in by keyboard leaves a cookie that holds no token and that scripts cannot read", async () => {
  await page.goto(address);
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  assert.match(await page.getByRole("alert").innerText(), /unknown/);
  await looksRight("sign-in");

  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Now" }).waitFor();
  const [{ httpOnly, sameSite, value }] = await context.cookies();
  assert.deepEqual([httpOnly, sameSite, value.includes(token)], [true, "Strict", false]);
  assert.equal(await page.evaluate(() => document.cookie), "");
});

test("a live hold counts down", async () => {
  await visitUntil("", "[role=timer]:text-matches('^([6-9]|1.)s$')");
  await page.getByLabel("Live", { exact: true }).uncheck();
  const timer = page.getByRole("timer").last();
  const before = parseInt(await timer.innerText());
  await timer.filter({ hasNotText: new RegExp(`^(${before}|${before + 1})s$`) }).waitFor();
  assert.ok(!(parseInt(await timer.innerText()) >= before));
});

test("the first page keeps itself up to date", async () => {
  await visitUntil("", "text=none-eligible");
  await page.evaluate(() => document.querySelector("h1")?.replaceChildren("Stale"));
  await page.getByRole("heading", { name: "Now" }).waitFor();
});

test("a waiting card is reached by keyboard, gives its reason, and keeps a title full of markup as text", async () => {
  await visitUntil("", "text=from the corpus");
  assert.equal(await page.locator("main b, main img").count(), 0);
  for (let presses = 0; (await page.evaluate(() => document.activeElement?.textContent)) !== MARKUP; presses++) {
    assert.ok(presses < 100, "Tab never reached the card");
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");

  assert.match(await page.locator("#reason").innerText(), /no candidate passes every filter/);
  assert.equal(await page.locator("h1").innerText(), MARKUP);
  assert.equal(await page.locator("main b, main img").count(), 0);
  const cell = page.getByRole("cell", { name: /tool-missing/ }).first();
  assert.match(await cell.innerText(), /gpu/);
  await looksRight("waiting-card");
});

test("a no-show's ladder shows both rungs, each with its grid", async () => {
  await visitUntil("?outcome=expired", "tr:has-text('expired') a");
  await page.locator("tr:has-text('expired') a").last().click();
  await page.locator(".timeline li").nth(1).waitFor();
  assert.match(await page.locator(".timeline li").first().innerText(), /expired.*no-show/s);
  await page.locator("summary").nth(1).press("Enter");
  await page.locator(".timeline").getByRole("img", { name: "passed-over" }).first().waitFor();
  await looksRight("ladder");
});

test("every section shows what the demo has done", async () => {
  const training = { method: "POST", headers: { authorization: `Bearer ${token}` } };
  for (let tries = 0; !(await fetch(new URL("/v1/models/train", address), training)).ok; tries++) {
    assert.ok(tries < 60, "the demo never had enough to train on");
    await page.waitForTimeout(2000);
  }
  for (const [name, path, selector] of [
    ["now", "", ".countdown"],
    ["advice", "/advice", "text=Add a station"],
    ["stats", "/stats", "svg rect.bad"],
    ["models", "/models", "svg[aria-label^=Calibration]"],
  ]) {
    await visitUntil(path, selector);
    await looksRight(name);
  }
});

test("signing out leads back to the form", async () => {
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Token").waitFor();
  assert.deepEqual(await context.cookies(), []);
});

test("a paid task's round trip opens with the same sign-in", async () => {
  ({ address, token } = await startDemo("--tasks"));
  await page.goto(address);
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Paid tasks" }).waitFor();
  await visitUntil("", "tr:has-text('completed') a");
  await looksRight("tasks");
  await page.locator("tr:has-text('completed') a").first().click();
  await page.locator(".timeline li.good").first().waitFor();
  await looksRight("task");
});
