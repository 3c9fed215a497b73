// What the inspector's tests share: games on real nodes, and a page that may log no error and reach no other origin.
import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { buildSync } from "esbuild";
import WebSocket from "ws";
import { eventually, folder, root, startNode } from "../../../testnet/js/harness.js";

/** Imports a TypeScript file, by its path from the repository's root. */
export function load(path) {
  const outfile = join(folder(), "bundle.mjs");
  buildSync({ entryPoints: [join(root, path)], bundle: true, format: "esm", outfile });
  return import(pathToFileURL(outfile));
}

export const client = await load("node/clients/js/src/index.ts");

/** Starts a node of that name, and returns it with `game`, a connection that mirrors nothing. */
export async function startMember(t, name, options = {}) {
  const node = await startNode(t, { ...options, args: ["--name", name] });
  const game = await client.connect({ ...node, WebSocket, mirror: [], reconnect: false });
  t.after(() => game.close());
  return { ...node, game };
}

export async function admit(host, guest, role = "peer") {
  const { invite } = await host.game.call("invite.create", { role });
  await guest.game.call("room.join", { invite });
}

/** Opens the inspector. The test fails on any error in its console that `expected` does not match. */
export async function inspect(t, browser, { http, token }, { room, expected, ...options } = {}) {
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
  const page = await context.newPage();
  const faults = [];
  const checkHost = (request) => new URL(request.url()).host !== new URL(http).host && faults.push(`a request to ${request.url()}`);
  page.on("request", checkHost);
  page.on("websocket", checkHost);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => message.type() === "error" && !expected?.test(message.text()) && faults.push(message.text()));
  page.on("dialog", (dialog) => faults.push(`a script ran: ${dialog.message()}`));
  page.setDefaultTimeout(60_000);
  t.after(async () => {
    const seen = [...faults];
    await context.close();
    assert.deepEqual(seen, []);
  });
  await page.goto(`${http}/${token ? `#token=${token}` : ""}${room ? `&room=${room}` : ""}`);
  return page;
}

/** Waits until the text of the first element that a selector finds matches a pattern. */
export function says(page, selector, pattern) {
  return eventually(`${selector} to say ${pattern}`, async () => {
    assert.match(await page.evaluate((selector) => document.querySelector(selector).innerText, selector), pattern);
    return true;
  });
}

/** Selects a key as a user would. */
export async function choose(page, text) {
  await page.fill("#filter", text);
  await says(page, "#key-count", /^1 of/);
  await page.press("#filter", "Enter");
}

/** Saves a screenshot, if SCREENSHOTS names a folder. */
export async function shoot(page, name, { fullPage = true } = {}) {
  if (process.env.SCREENSHOTS) {
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage });
  }
}

/** Checks that the page fits at a desk and on a phone, with a screenshot of each. */
export async function lookAt(page, name) {
  for (const [suffix, width, height] of [["-phone", 340, 700], ["", 1440, 900]]) {
    await page.setViewportSize({ width, height });
    await assertFits(page);
    await shoot(page, name + suffix, { fullPage: false });
  }
}

/** Checks that nothing has pushed the page, or anything that scrolls, out sideways, and that no panel is cut off. */
export async function assertFits(page) {
  const burst = await page.evaluate(() => {
    const wide = [...document.querySelectorAll("html, #bar, .panel, .panel > header, .body, #tree, dialog")].filter((box) => box.scrollWidth > box.clientWidth + 1);
    // A narrow page scrolls down.
    const tall = [...document.querySelectorAll(innerWidth < 960 ? "#bar, .panel" : "html, #bar, .panel")].filter((box) => box.scrollHeight > box.clientHeight + 1);
    return [...wide, ...tall].map((box) => box.id || box.getAttribute("aria-labelledby") || box.tagName);
  });
  assert.deepEqual(burst, []);
}
