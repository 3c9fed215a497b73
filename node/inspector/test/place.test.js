// Who and what is in the map that the inspector looks at, and staying there.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, startBrowser } from "../../../testnet/js/harness.js";
import { admit, inspect, says, shoot, startMember } from "./stage.js";

test("the inspector's place", async (t) => {
  const browser = await startBrowser(t);
  if (!browser) {
    return;
  }
  const [ana, bo] = await Promise.all([startMember(t, "ana"), startMember(t, "bo")]);
  const { room } = await ana.game.call("room.create", { name: "Keep" });
  await admit(ana, bo);
  const page = await inspect(t, browser, ana, { room });
  const players = (n) => says(page, "#count-players", new RegExp(`^${n}$`));

  await t.test("draws a player only in its game's map, however its position is spelt", async () => {
    await ana.game.set(`player:pos:${ana.member}`, { x: 1, y: 0, z: 2 });
    await bo.game.set(`player:pos:${bo.member}`, { position: { x: 5, y: 6 }, hp: 3 });
    await bo.game.set("player:pos:pet", { x: 7, z: 8 });
    await players(3);
    await bo.game.call("map.enter", { map: "cave" });
    await players(1);
    await page.selectOption("#map", "cave");
    await players(2);
    await bo.game.set("player:map:pet", "elsewhere");
    await players(1);
    // Another member's inspector is in this map, and its game is not.
    await bo.game.call("map.enter", { map: "default" });
    const theirs = await inspect(t, browser, bo, { room });
    await says(theirs, "#count-players", /^2$/);
    await ana.game.call("map.enter", { map: "cave" });
    await says(theirs, "#count-players", /^1$/);
    await says(theirs, "#map", /cave/); // it hears of a map with no data only while someone is there
    await ana.game.call("map.enter", { map: "default" });
    await says(theirs, "#count-players", /^2$/);
    await theirs.selectOption("#map", "cave");
    await says(theirs, "#count-players", /^0$/);
    await players(0);
    await theirs.close();
  });

  await t.test("shows a written chunk that has no collision", async () => {
    const chunks = ana.game.chunks("cave");
    await chunks.setManifest({ chunk_size: 32, spawn: [32, 0, 16] });
    await chunks.put([0, 0, 0], { layers: [{ dim: [32, 1, 32], palette: [{ id: 1 }], fill: 1 }] });
    await says(page, "#legend", /1\swritten\s1\swithout collision/);
    // The view is centred on the edge between that chunk and an unwritten one, and both are near.
    const colours = (side) => page.evaluate((side) => {
      const canvas = document.getElementById("ground");
      const pen = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d", { willReadFrequently: true });
      pen.drawImage(canvas, 0, 0);
      return [...new Set(new Uint32Array(pen.getImageData(canvas.width / 2 + side * 20 - 10, canvas.height / 2, 20, 1).data.buffer))];
    }, side);
    await eventually("a tinted and hatched chunk beside a plain one", async () => {
      const [written, empty] = [await colours(-1), await colours(1)];
      return empty.length === 1 && written.length > 1 && !written.includes(empty[0]);
    });
    await shoot(page, "without-collision");
  });

  await t.test("keeps the chosen map, or goes on following, through a reload", async () => {
    await page.reload();
    await says(page, "#legend", /1\swritten/);
    assert.deepEqual([await page.inputValue("#map"), await page.isChecked("#follow")], ["cave", false]);
    await page.check("#follow");
    await says(page, "#map :checked", /default/);
    await page.reload();
    await says(page, "#members", /bo/);
    await ana.game.call("map.enter", { map: "attic" });
    await says(page, "#map :checked", /attic/);
  });

  await t.test("offers no invite to Home", async () => {
    assert.equal(await page.isVisible("#invite"), true);
    await page.selectOption("#room", { label: "Home" });
    await says(page, "#member-count", /^1 of 1/);
    assert.equal(await page.isVisible("#invite"), false);
  });

  await t.test("goes Home, and says why, if its room has gone", async (t) => {
    await ana.game.call("room.leave", { room });
    const late = await inspect(t, browser, ana, { room });
    await says(late, "#banner", /Could not go there.*This is Home/);
    await says(late, "#members", /ana\sowner/);
  });
});
