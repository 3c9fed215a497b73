// Plays the demo in a real browser, with keys, clicks and what the page says.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { binary, eventually, folder } from "../../../../../testnet/js/harness.js";

export { eventually, startBrowser } from "../../../../../testnet/js/harness.js";

/** Runs the demo until the test ends, with its files under `temporary`. */
export async function startDemo(t, ...flags) {
  const temporary = folder();
  const env = { ...process.env, TMPDIR: temporary, TMP: temporary };
  const demo = spawn(binary(), ["demo", "--play", "--json", "--loopback", ...flags], { env, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(demo, "exit");
  t.after(() => (demo.kill(), exited));
  const links = JSON.parse((await once(createInterface(demo.stdout), "line"))[0]);
  return { ...links, demo, exited, temporary };
}

/** Returns a function that plays one step. Each starts from where the last one ended, so the first to fail ends the story. */
export function story(t) {
  let failed = false;
  return (name, play) => t.test(name, { skip: failed }, () => play().catch((error) => {
    failed = true;
    throw error;
  }));
}

export class Player {
  constructor(page) {
    this.page = page;
  }

  static async join(browser, url, problems, device = { viewport: { width: 1000, height: 640 } }) {
    const page = await browser.newPage(device);
    page.setDefaultTimeout(120_000);
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("request", (request) => new URL(request.url()).hostname === new URL(url).hostname || problems.push(request.url()));
    await page.goto(url);
    const player = new Player(page);
    await player.sees("meadow", "5 bots", "16 chunks");
    return player;
  }

  async sees(...facts) {
    await eventually(facts.join(", "), async () => {
      const text = (await this.page.locator("#facts, #loot").allTextContents()).join(" ");
      facts.forEach((fact) => assert.match(text, new RegExp(`\\b${fact}\\b`)));
      return true;
    });
  }

  /** Waits until the list of nodes says this of one, and returns its name. */
  named(word) {
    return this.page.locator("#nodes li", { hasText: word }).locator("b").textContent();
  }

  async position() {
    return (await this.page.textContent("#facts")).match(/([\d.]+), ([\d.]+)/).slice(1).map(Number);
  }

  /** Saves a picture in the folder that SCREENSHOTS names, if it names one. */
  async screenshot(name) {
    if (process.env.SCREENSHOTS) {
      await this.page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
    }
  }

  press(name) {
    return this.page.getByRole("button", { name, exact: true }).click();
  }

  /** Holds keys until the player is as wanted, and for a second's worth of moves more. It returns where that leaves it. */
  async walk(keys, arrived) {
    await Promise.all(keys.map((key) => this.page.keyboard.down(key)));
    await eventually("the walk", async () => arrived(...(await this.position())));
    await this.changes(`world:walkers:${(await this.call("node.status")).member}`, 30);
    await Promise.all(keys.map((key) => this.page.keyboard.up(key)));
    return this.position();
  }

  /** Returns where on the screen a cell's centre is, at a height above the ground. */
  async point(x, z, height) {
    const [[px, pz], box] = [await this.position(), await this.page.locator("canvas").boundingBox()];
    const [dx, dz] = [x + 0.5 - px, z + 0.5 - pz];
    return [box.width / 2 + (dx - dz) * 28, box.height / 2 + (dx + dz) * 14 - height * 28];
  }

  async click(x, z, { height = 0, button = "left" } = {}) {
    await this.page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
    await this.page.mouse.click(...(await this.point(x, z, height)), { button });
  }

  /** Returns the colour that is drawn on top of a block. */
  async colorOn(x, z) {
    const read = ([left, top]) => [...document.querySelector("canvas").getContext("2d").getImageData(left, top, 1, 1).data.slice(0, 3)];
    return Buffer.from(await this.page.evaluate(read, await this.point(x, z, 1))).toString("hex");
  }

  /** Talks to the player's node as a tool, by the link to its inspector, until `last` frames that match have come. */
  async #ask(method, params, match, last, map = "meadow") {
    const link = await eventually("the link", () => this.page.getAttribute("#inspector", "href"));
    return this.page.evaluate(([link, method, params, match, last, map]) => new Promise((resolve, reject) => {
      const { host, hash } = new URL(link);
      const given = new URLSearchParams(hash.slice(1));
      const socket = new WebSocket(`ws://${host}/v1`);
      const requests = [
        ["hello", { protocol: 1, token: given.get("token"), game: false }], ["room.enter", { room: given.get("room") }], ["map.enter", { map }], [method, params],
      ];
      const frames = [];
      socket.onopen = () => requests.forEach(([method, params], id) => socket.send(JSON.stringify({ id, method, params })));
      socket.onclose = () => reject(new Error("the node has closed the connection"));
      socket.onmessage = ({ data }) => data.includes(match) && frames.push(JSON.parse(data)) === last && (resolve(frames), socket.close());
    }), [link, method, params, match, last, map]);
  }

  async call(method, params = {}, map = undefined) {
    return (await this.#ask(method, params, '"id":3', 1, map))[0].result;
  }

  /** Returns the next writes to a key of the meadow. */
  async changes(key, count) {
    return (await this.#ask("watch", { prefix: key }, `"key":"${key}"`, count + 1)).slice(1).map(({ params }) => params.changes[0]);
  }

  /** Returns the id of the room's authority. */
  async authority() {
    return (await this.call("room.status")).room_authority;
  }

  /** Waits until a sheep is being moved by some member's node. */
  async seesBotsRunBy(member) {
    await eventually("the bots to move", async () => {
      const steps = await this.changes("world:bots:pos:sheep-1", 5);
      return steps.every(({ writer }) => writer === member) && new Set(steps.map(({ value }) => String(value.position))).size > 1;
    });
  }
}
