// Plays the demo in a real browser, with keys, clicks and what the page says.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { binary, eventually, folder, startBrowser } from "../../../../../testnet/js/harness.js";

class Player {
  constructor(page) {
    this.page = page;
  }

  static async join(browser, url, problems) {
    const page = await browser.newPage({ viewport: { width: 1000, height: 640 } });
    page.setDefaultTimeout(120_000);
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("request", (request) => new URL(request.url()).hostname === "127.0.0.1" || problems.push(request.url()));
    await page.goto(url);
    const player = new Player(page);
    await player.sees("meadow", "5 bots", "16 chunks");
    return player;
  }

  async sees(...facts) {
    await eventually(facts.join(", "), async () => {
      const text = await this.page.textContent("#facts");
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
  async #ask(method, params, match, last) {
    const link = await eventually("the link", () => this.page.getAttribute("#inspector", "href"));
    return this.page.evaluate(([link, method, params, match, last]) => new Promise((resolve, reject) => {
      const { host, hash } = new URL(link);
      const given = new URLSearchParams(hash.slice(1));
      const socket = new WebSocket(`ws://${host}/v1`);
      const requests = [["hello", { protocol: 1, token: given.get("token"), game: false }], ["room.enter", { room: given.get("room") }], [method, params]];
      const frames = [];
      socket.onopen = () => requests.forEach(([method, params], id) => socket.send(JSON.stringify({ id, method, params })));
      socket.onclose = () => reject(new Error("the node has closed the connection"));
      socket.onmessage = ({ data }) => data.includes(match) && frames.push(JSON.parse(data)) === last && (resolve(frames), socket.close());
    }), [link, method, params, match, last]);
  }

  async call(method, params = {}) {
    return (await this.#ask(method, params, '"id":2', 1))[0].result;
  }

  /** Returns the next writes to a key of the meadow. */
  async changes(key, count) {
    return (await this.#ask("watch", { prefix: key }, `"key":"${key}"`, count + 1)).slice(1).map(({ params }) => params.changes[0]);
  }

  /** Waits until a sheep is being moved by another player's node. */
  async seesBotsRunBy(other) {
    const { member } = await other.call("node.status");
    await eventually("the bots to move", async () => {
      const steps = await this.changes("world:bots:pos:sheep-1", 5);
      return steps.every(({ writer }) => writer === member) && new Set(steps.map(({ value }) => String(value.position))).size > 1;
    });
  }
}

test("two players", { timeout: 600_000 }, async (t) => {
  const browser = await startBrowser(t);
  if (!browser) {
    return;
  }
  const temporary = folder();
  const env = { ...process.env, TMPDIR: temporary, TMP: temporary };
  const demo = spawn(binary(), ["demo", "--play", "--json", "--loopback"], { env, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(demo, "exit");
  t.after(() => demo.kill());
  const { url } = JSON.parse((await once(createInterface(demo.stdout), "line"))[0]);

  const problems = [];
  const amber = await Player.join(browser, url, problems);
  const coral = await Player.join(browser, url, problems);
  const bothSee = (...facts) => Promise.all([amber.sees(...facts), coral.sees(...facts)]);

  // Each step starts from where the last one ended, so the first to fail ends the story.
  let failed = false;
  const step = (name, play) => t.test(name, { skip: failed }, () => play().catch((error) => {
    failed = true;
    throw error;
  }));

  await step("see each other and the bots, from nodes of their own", async () => {
    await bothSee("2 players");
    assert.notEqual((await amber.call("node.status")).member, (await coral.call("node.status")).member);
    assert.deepEqual([await coral.named("you"), await coral.named("authority"), await coral.named("simulator")], ["Coral", "Host", "Amber"]);
    await coral.seesBotsRunBy(amber);
  });

  await step("build, and remove", async () => {
    await amber.click(18, 15);
    await amber.click(18, 15, { height: 1 });
    await bothSee("2 blocks");
    await coral.click(18, 15, { height: 2, button: "right" });
    await bothSee("1 block");
    await coral.page.mouse.move(0, 0);
    await eventually("Amber's colour on Coral's screen", async () => (await coral.colorOn(18, 15)) === "ffb43a");
  });

  await step("are stopped by a block, and by a wall of the map", async () => {
    assert.ok((await coral.walk(["s", "d"], (x) => x >= 17.1))[0] <= 17.7);
    await amber.walk(["w"], (x, z) => x < 9.5 && z < 9.5); // along the ruin's wall, through its gate and into the far corner
    const { value } = await coral.call("get", { key: `world:walkers:${(await amber.call("node.status")).member}` });
    assert.deepEqual(value.position.map((n) => n.toFixed(2)), ["9.35", "1.00", "9.35"]);
  });

  await step("change map, and find their blocks on the return", async () => {
    await amber.press("Go to the cavern");
    await Promise.all([amber.sees("cavern", "1 player", "5 bots", "0 blocks"), coral.sees("1 player")]);
    assert.deepEqual([await coral.named("cavern"), await amber.named("simulator")], ["Amber", "Amber"]);
    await coral.seesBotsRunBy(coral);
    await amber.press("Go to the meadow");
    await bothSee("meadow", "2 players", "1 block");
  });

  await step("build apart while one is offline, and merge", async () => {
    await coral.press("Go offline");
    await bothSee("1 player");
    await coral.click(19, 13);
    await amber.click(15, 20);
    await bothSee("2 blocks");
    await coral.press("Come back online");
    await bothSee("2 players", "3 blocks");
  });

  await step("play on when the host stops", async () => {
    await amber.page.locator("#nodes li", { hasText: /Host.*authority/ }).waitFor();
    await amber.press("Stop the authority");
    await Promise.all([amber, coral].map(({ page }) => page.locator("#nodes li", { hasText: /(Amber|Coral).*authority/ }).waitFor()));
    await coral.click(20, 18);
    await bothSee("4 blocks");
  });

  await step("play on when the next authority stops, which can come back", async () => {
    const name = await eventually("one authority", async () => {
      const [ours, theirs] = [await amber.named("authority"), await coral.named("authority")];
      return ours === theirs && ours;
    });
    const [stopped, left] = name === "Amber" ? [amber, coral] : [coral, amber];
    await left.press("Stop the authority");
    await stopped.page.getByText("Your node is stopped").waitFor();
    await left.page.locator("#nodes li", { hasText: /you.*authority.*simulator/ }).waitFor();
    await left.seesBotsRunBy(left);
    await left.click(13, 17);
    await left.sees("1 player", "5 blocks");

    await stopped.page.locator("#nodes li", { hasText: name }).getByRole("button").click();
    await bothSee("2 players", "5 bots", "5 blocks", "16 chunks");
  });

  await step("reach their own node's inspector", async () => {
    const [inspector] = await Promise.all([amber.page.context().waitForEvent("page"), amber.page.click("#inspector")]);
    await inspector.getByText("Island").first().waitFor({ state: "attached" });
    await inspector.close();
  });

  await step("leave their blocks to a newcomer, and nothing on disk", async () => {
    await coral.page.close();
    await amber.sees("1 player");
    const [page] = await Promise.all([amber.page.context().waitForEvent("page"), amber.press("Add a player")]);
    await new Player(page).sees("2 players", "5 blocks");
    demo.kill("SIGINT");
    assert.deepEqual([await exited, readdirSync(temporary), problems], [[0, null], [], []]);
    await amber.page.getByText("The demo has ended").waitFor();
  });
});
