// Finding keys, reading their values, and seeing which writes went wrong.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, startBrowser } from "../../../testnet/js/harness.js";
import { admit, assertFits, choose, inspect, says, shoot, startMember } from "./stage.js";

test("the inspector's keys", async (t) => {
  const browser = await startBrowser(t);
  if (!browser) {
    return;
  }
  const [ana, bo] = await Promise.all([startMember(t, "ana"), startMember(t, "bo")]);
  const { room } = await ana.game.call("room.create", { name: "Keep" });
  await admit(ana, bo);
  await ana.game.set(`world:objects:${ana.member}:Old`, "long gone");
  await ana.game.erase(`world:objects:${ana.member}:Old`);
  const page = await inspect(t, browser, ana, { room, permissions: ["clipboard-read", "clipboard-write"] });

  await t.test("shows numbers exactly, and opens and copies an old value", async () => {
    const old = { ratio: 0.9951, story: "once upon a time ".repeat(20) + "the end" };
    for (const value of [old, 0.9951, 0.9999]) {
      await ana.game.set("state:ratio", value);
    }
    await choose(page, "ratio");
    await says(page, "#tree", /state:ratio\s0\.9999$/);
    await says(page, "#history", /0\.9999\s+current\s+\S+\s+ana\s+0\.9951\s/);
    await page.click("#history summary >> text=story");
    await says(page, "#history [open] pre", /the end"/);
    await ana.game.set("state:ratio", 0.5);
    await says(page, "#history", /0\.5\s+current/);
    await page.click("#history [open] >> text=Copy value");
    await says(page, "#history [open] button", /Copied/);
    assert.deepEqual(JSON.parse(await page.evaluate(() => navigator.clipboard.readText())), old);
    await shoot(page, "old-value");
  });

  await t.test("reaches the history of an erased key", async () => {
    await page.fill("#filter", "world:objects:@ana:Old");
    await page.press("#filter", "Enter");
    await says(page, "#history", /erased[^]*"long gone"/);
    await ana.game.erase("state:ratio");
    await page.fill("#filter", "rat");
    await page.click("#erased >> text=state:ratio");
    await says(page, "#history", /erased[^]*0\.9999/);
    await shoot(page, "erased");
  });

  await t.test("filters by what it shows, and says whose a personal key is", async () => {
    await ana.game.set(`player:pos:${ana.member}`, [1, 0, 1]);
    await ana.game.set("player:pos:7", [2, 0, 2]);
    for (const text of ["ana", "@an", "pos:@ANA", ana.member.slice(-12)]) {
      await page.fill("#filter", "nothing");
      await says(page, "#key-count", /^0 of/);
      await choose(page, text);
      await says(page, "#tree", /^player:pos:@ana\s/);
    }
    await says(page, "#detail-facts", /player:pos:\*\srealtime\sits owner, the simulator or a mod\spersonal[^]*Owner\sana/);
    await choose(page, "pos:7");
    await says(page, "#detail-facts", /realtime\sany member\spersonal\sScope\sthe whole room$/);
    await page.fill("#filter", "");
  });

  await t.test("lists every prefix that will not be saved, until it is routed or stored", async () => {
    await ana.game.set("world:skyy:time", 1);
    await Promise.all(Array.from({ length: 30 }, (_, i) => ana.game.set(`world:terain:${i}`, 1)));
    await ana.game.set("loose:promoted", 1);
    await bo.game.set("world:wether:rain", 1);
    await bo.game.set("world:wether:wind", 1);
    await says(page, "[aria-labelledby=unrouted-title]", /will not be saved[^]*loose:promoted[^]*world:skyy:time[^]*world:wether:rain\sworld:wether:wind[^]*world:terain:29/);
    await shoot(page, "unrouted");
    await page.click("#unrouted >> text=List all 30");
    await says(page, "#key-count", /^30 of/);

    await ana.game.call("promote", { key: "loose:promoted" });
    await bo.game.set("world:wether:wind", 2, { channel: "durable" });
    const { routes } = await ana.game.call("room.routes");
    await ana.game.call("room.set_routes", { routes: `${routes}\n[[route]]\nprefix = "world:terain:"\nchannel = "realtime"\nrole = ""\nmap_scope = ""\nauthor = []\n` });
    await says(page, "#unrouted", /^world:skyy:\*\s1 write\sworld:skyy:time\sworld:wether:\*\s1 key\sworld:wether:rain$/);
    await choose(page, "promoted");
    await says(page, "#detail-facts", /unrouted\sstored all the same, so it is saved/);
  });

  await t.test("lists this node's refusals of every kind, and opens each in its own map", async () => {
    await ana.game.call("map.enter", { map: "cave" });
    await ana.game.set("world:sky:time", "dark in the cave");
    await assert.rejects(ana.game.call("batch", { writes: [{ key: "world:sky:time", value: 1 }, { key: "state:bare" }] }), { reason: "invalid" });
    await assert.rejects(ana.game.chunks().put([0, 0, 0], { size: 7 }), { reason: "invalid" });
    await ana.game.call("map.enter", { map: "default" });
    await ana.game.set("world:sky:time", "noon");
    await assert.rejects(ana.game.set("k".repeat(600), 1), { reason: "too_large" });
    for (let i = 0; i < 120; i++) {
      await assert.rejects(ana.game.set("world:objects:", i));
    }
    await says(page, "[aria-labelledby=refused-title]", /123\s+On this node only[^]*invalid\sworld:objects:\s×120[^]*too_large\skkk[^]*invalid\sworld:chunks:0:0:0[^]*invalid\sworld:sky:time/);
    await eventually("the inspector to follow the game", async () => (await page.inputValue("#map")) === "default");
    await page.click("#refused button >> text=world:sky:time");
    await says(page, "#detail-value", /dark in the cave/);
    await says(page, "#detail-facts", /the map cave/);
    await assertFits(page);
    await shoot(page, "refused");
  });

  await t.test("shows adds, lifetimes, the failover setting and a write that was overwritten", async () => {
    await ana.game.call("set", { key: "state:purse", value: 100, ttl_s: 3600 });
    await ana.game.call("add", { key: "state:purse", amount: 20 });
    await choose(page, "purse");
    await says(page, "#history", /added \+20\s+current\s+\S+\s+ana\s+100\s+until /);

    await says(page, "#failover", /any/);
    await ana.game.call("member.set_host", { member: bo.member, host: true });
    await ana.game.call("room.settings", { failover: "host" });
    await says(page, "#failover", /host\s+bo/);

    assert.equal(await page.isVisible("#overwrites"), false);
    await ana.game.call("node.block", { members: [bo.member] });
    await ana.game.set("state:banner", "<b>red</b>");
    await bo.game.set("state:banner", "blue");
    await ana.game.call("node.block", { members: [] });
    await says(page, "#overwritten", /state:banner\s+\S+\s+"<b>red<\/b>"\s+lost to\s+bo/);
    for (const [width, height] of [[320, 640], [640, 900], [960, 600], [1119, 700], [1120, 700], [1440, 900]]) {
      await page.setViewportSize({ width, height });
      await assertFits(page);
      await shoot(page, `overwritten-${width}`);
    }
  });

  await t.test("tells apart members, and rooms, of one name", async () => {
    await bo.game.call("node.set_name", { name: "Ana" });
    await bo.game.set(`player:pos:${bo.member}`, [3, 0, 3]);
    const twin = await ana.game.call("room.create", { name: "Keep" });
    const [ours, theirs] = [ana, bo].map(({ member }) => `#${member.slice(-6)}`);
    await says(page, "#members", new RegExp(`ana\\s?${ours}\\sowner[^]*Ana\\s?${theirs}\\speer`));
    await choose(page, `@ana${theirs}`);
    await says(page, "#detail-key", new RegExp(bo.member));
    await eventually("both rooms", async () => (await page.locator("#room option").count()) === 3);
    assert.deepEqual((await page.locator("#room option").allTextContents()).sort(), ["Home", ...[room, twin.room].map((id) => `Keep #${id.slice(-6)}`)].sort());
    await shoot(page, "namesakes");
  });
});
