// A large room. Times are reported, and never asserted.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, startBrowser } from "../../../testnet/js/harness.js";
import { client, inspect, says, shoot, startMember } from "./stage.js";
import { animate } from "./town.js";

const [stored, moving] = [100_000, 100];
const mostElements = 600;

/** Returns a summary of the times between frames for three seconds, scrolling the tree by so many pixels in each. */
async function frameTimes(page, scroll) {
  const tools = await page.context().newCDPSession(page);
  await tools.send("Performance.enable", { timeDomain: "threadTicks" });
  const busy = async () => (await tools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value * 1000;
  const before = await busy();
  const gaps = await page.evaluate(async (scroll) => {
    const times = [];
    while (times.length < 2 || times.at(-1) - times[0] < 3000) {
      times.push(await new Promise(requestAnimationFrame));
      document.getElementById("tree").scrollTop += scroll;
    }
    return times.slice(1).map((time, i) => time - times[i]).sort((a, b) => a - b);
  }, scroll);
  const at = (share) => gaps[Math.floor(share * (gaps.length - 1))];
  const [median, slow, worst, work] = [at(0.5), at(0.95), at(1), ((await busy()) - before) / gaps.length].map((ms) => ms.toFixed(1));
  return `median ${median} ms, 95th percentile ${slow} ms, worst ${worst} ms; ${work} ms of the page's processor time a frame`;
}

test("100,000 keys need only a screenful of elements", async (t) => {
  const browser = await startBrowser(t);
  if (!browser) {
    return;
  }
  const ana = await startMember(t, "ana");
  const { room } = await ana.game.call("room.create", { name: "Large" });
  for (let from = 0; from < stored; from += 4000) {
    await ana.game.batch(Array.from({ length: 4000 }, (_, i) => ({ key: `state:${from + i}`, value: { n: from + i, kind: "crate" } })));
  }
  animate(t, (seconds) => {
    for (let i = 0; i < moving; i++) {
      ana.game.notify("set", { key: `player:pos:${i}`, value: new client.Vec3(i * Math.cos(seconds + i), 0, i * Math.sin(seconds + i)) });
    }
  });
  const timed = async (what, work) => {
    const start = performance.now();
    await work();
    t.diagnostic(`${what}: ${Math.round(performance.now() - start)} ms`);
  };
  const page = await inspect(t, browser, ana, { room });
  const assertSmall = async () => {
    const elements = await page.locator("*").count();
    assert.ok(elements < mostElements, `the page has ${elements} elements`);
  };
  await timed("loading", () => says(page, "#key-count", /^100,100$/));

  await timed("opening a branch of 100,000", async () => {
    await page.locator(".row", { hasText: "state" }).dispatchEvent("click");
    await says(page, "#tree", /\{n: 0,/);
  });
  await page.press("#tree", "End");
  await says(page, "#detail-key", /^state:99999$/);
  await assertSmall();
  await ana.game.batch([{ key: "state:99998", erase: true }, { key: "state:99997", value: "changed" }]);
  await says(page, "#tree", /99997\s"changed"\s99999/);

  await page.press("#tree", "Home");
  await page.click("#tree >> text=pos");
  await says(page, "#tree", /\$v3/);
  const before = await page.innerText("#tree");
  await eventually("the values to change", async () => (await page.innerText("#tree")) !== before);
  t.diagnostic(`frames with ${moving} keys at 30 Hz: ${await frameTimes(page, 0)}`);
  await shoot(page, "scale");
  t.diagnostic(`frames while also scrolling: ${await frameTimes(page, 9000)}`);
  await assertSmall();

  await timed("a filter that matches them all", async () => {
    await page.fill("#filter", "state");
    await says(page, "#key-count", /^99,999 of 100,099$/);
  });
  await assertSmall();
  await page.fill("#filter", ":7777");
  await says(page, "#key-count", /^11 of/);
  await ana.game.set("state:7777x", 1);
  await says(page, "#tree", /state:7777x/);
});
