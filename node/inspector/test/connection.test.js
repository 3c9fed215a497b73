// Tokens, and a node that goes away.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startBrowser, startNode } from "../../../testnet/js/harness.js";
import { failedDial, startLine } from "./line.js";
import { inspect, says, shoot, startMember } from "./stage.js";

test("the inspector's connection", async (t) => {
  const browser = await startBrowser(t);
  if (!browser) {
    return;
  }
  const ana = await startMember(t, "ana");

  await t.test("says how to get a token, takes one, and keeps it through a reload", async (t) => {
    const page = await inspect(t, browser, { http: ana.http });
    await says(page, "#gate", /needs this node's token[^]*worldnode inspect/);
    await shoot(page, "gate");
    await page.goto(`${ana.http}/#token=wrong`);
    await says(page, "#gate", /does not fit[^]*worldnode inspect/);
    await page.fill("#gate-token", ` "${ana.token}", `);
    await page.keyboard.press("Enter");
    await says(page, "#connection", /Live/);
    await page.reload();
    await says(page, "#no-keys", /no keys here yet/);
    await says(page, "#members", /ana\sowner/);
    await says(page, "#latency-now", /nobody else/);
    await shoot(page, "empty");
  });

  await t.test("follows a game that comes later, and goes Home from a room that the node leaves", async (t) => {
    const page = await inspect(t, browser, ana);
    await says(page, "#members", /ana/);
    const { room } = await ana.game.call("room.create", { name: "Later" });
    await ana.game.set("state:a", 1);
    await says(page, "#tree", /a\s1/);
    await ana.game.call("room.leave", { room });
    await says(page, "#banner", /has left the room Later\. This is Home/);
    await says(page, "#room :checked", /Home/);
    await says(page, "#members", /ana\sowner/);
    await says(page, "#no-keys", /no keys here yet/);
    await page.selectOption("#map", { label: "Another…" });
    await page.fill("dialog input", "attic");
    await page.keyboard.press("Enter");
    await says(page, "#map :checked", /attic/);
  });

  await t.test("shows that the node is away, and catches up when it is back", async (t) => {
    await ana.game.call("room.enter");
    await ana.game.batch(["cat", "owl"].map((name) => ({ key: `world:bots:registry:${name}`, value: { position: [1, 0, 1] } })));
    const line = await startLine(t, ana);
    const page = await inspect(t, browser, line, { expected: failedDial });
    await says(page, "#legend", /2\sactive/);
    line.cut();
    await says(page, "#banner", /The node is away/);
    await shoot(page, "away");
    await ana.game.erase("world:bots:registry:owl");
    line.mend();
    await says(page, "#connection", /Live/);
    await says(page, "#key-count", /^1$/);
    await says(page, "#legend", /^27\snear[^]*1\sactive/);
    assert.equal(await page.isVisible("#banner"), false);
  });

  await t.test("asks for the new token of a node that has restarted", async (t) => {
    const page = await inspect(t, browser, ana, { expected: failedDial });
    await says(page, "#members", /ana/);
    await ana.stop();
    await says(page, "#connection", /Away/);
    const again = await startNode(t, { data: ana.data, args: ["--api", new URL(ana.http).host] });
    await says(page, "#gate:not([hidden])", /new token each time it starts/);
    await page.goto(`${again.http}/#token=${again.token}`);
    await says(page, "#app:not([hidden]) #connection", /Live/);
  });
});
