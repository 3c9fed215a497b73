// One room, with two games in a town, seen from both of their nodes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually, startBrowser } from "../../../testnet/js/harness.js";
import { admit, assertFits, choose, inspect, says, shoot, startMember } from "./stage.js";
import { animate, around, centre, importTown } from "./town.js";

/** Each bot's distance from the centre. The focus has ten of them in its far window. */
const bots = { cat: 7, crow: 12, goat: 16, guard: 20, hen: 22, miller: 26, sentry: 31, fox: 38, hare: 44, heron: 46, boar: 95, wolf: 99 };

async function settle(t) {
  const [ana, bo] = await Promise.all([startMember(t, "ana"), startMember(t, "bo")]);
  const { room } = await ana.game.call("room.create", { name: "Harbour" });
  importTown(ana, room, "town");
  await ana.game.set("world:settings:current_map", "town");
  await ana.game.call("map.enter", { map: "town" });
  await admit(ana, bo);
  await ana.game.batch(Object.keys(bots).map((name) => ({ key: `world:bots:registry:${name}`, value: { hp: 20, tags: ["bot"] } })));
  await ana.game.set("state:gate", { open: false, toll: 2 });
  await bo.game.set("state:gate", { open: true, toll: 3 });
  await bo.game.set(`world:objects:${bo.member}:1`, { kind: "crate", position: around(5, 1) });
  await bo.game.call("claim", { name: "world:objects:sword" });
  await ana.game.set("scoer:ana", 12);
  for (const { game, member } of [ana, bo]) {
    await game.set(`player:map:${member}`, "town");
  }
  await assert.rejects(bo.game.set("world:settings:pvp", true));
  await assert.rejects(ana.game.set("world:objects:", 1));
  await ana.game.call("stream.focus", { position: around(6, 0.8), near: 1, far: 3, max_active: 5 });
  animate(t, (seconds) => {
    ana.game.notify("set", { key: `player:pos:${ana.member}`, value: around(6, 0.8) });
    bo.game.notify("set", { key: `player:pos:${bo.member}`, value: around(31, 4 + seconds / 20) });
    Object.entries(bots).forEach(([name, radius], i) => ana.game.notify("set", { key: `world:bots:pos:${name}`, value: around(radius, i * 2.4 + seconds / radius) }));
  });
  return { ana, bo, room };
}

const pixels = (page, id) => page.evaluate((id) => document.getElementById(id).toDataURL(), id);

test("the inspector", async (t) => {
  const browser = await startBrowser(t);
  if (!browser) {
    return;
  }
  const { ana, bo, room } = await settle(t);
  const page = await inspect(t, browser, ana, { room, colorScheme: "dark" });

  await t.test("follows the game as a tool, and hides its token", async () => {
    await says(page, "#connection", /Live/);
    await says(page, "#focus", /^84, 1, -76 · the game's focus/);
    assert.equal(page.url(), `${ana.http}/`);
    assert.deepEqual([await page.inputValue("#room"), await page.inputValue("#map")], [room, "town"]);
    assert.deepEqual((await ana.game.call("inspect.views")).views.map((view) => view.game).sort(), [false, true]);
  });

  await t.test("maps chunks, collision, players and entities", async () => {
    await says(page, "#legend", /^27\snear\s316\sfar\s\d+\swritten\s[1-9][\d,]+\sshapes\s2\splayers\s5\sactive\s5\sbackground\s2\ssaved/);
    const before = await pixels(page, "actors");
    await eventually("the markers to move", async () => (await pixels(page, "actors")) !== before);
    await page.click("#world");
    await says(page, "#detail-key", new RegExp(`^player:pos:${ana.member}`));
    await page.mouse.move(0, 0);
  });

  await t.test("lists members, offices, claims and traffic", async () => {
    await says(page, "#members", /ana\sowner\s+this node\s\S+ KiB stored, no quota\sbo\speer\s\S+ ms\sonline\sdirect\sRole\sUndo\sBan\s+\S+ \w*B of 1 GiB/);
    await says(page, "#offices", /Room\s+ana\s+ana\s+\d+\s+Map\s+ana\s+ana\s+\d+/);
    await says(page, "#claims", /world:objects:sword\sbo/);
    await says(page, "#traffic-now", /[1-9][\d.]* k?B\/s in\s[1-9][\d.]* k?B\/s out/);
    await says(page, "#latency-now", /\d ms/);
  });

  await t.test("explains a key", async () => {
    await page.click("#unrouted button");
    await says(page, "#unrouted", /scoer:\*\s1 write/);
    await says(page, "#detail-facts", /Writer\sana\srealtime\sRoute\sunrouted\srealtime, so it will not be saved/);
    await choose(page, "OBJECTS:@bo");
    await says(page, "#detail-facts", /Writer\sbo\sdurable\sRoute\sworld:objects:\*\sdurable\speer and above\sScope\sthe map town\sOwner\sbo/);
    await choose(page, "gate");
    await says(page, "#history", /bo\s\{open: true, toll: 3\}\scurrent\s\S+\sana\s\{open: false, toll: 2\}/);
    await ana.game.set("state:gate", { open: true, toll: 5 });
    await says(page, "#detail-value", /toll: 5/);
    await says(page, "#history", /^\S+\sana\s\{open: true, toll: 5\}\scurrent/);
    await page.fill("#filter", "no such key");
    await says(page, "#no-keys", /No key has that text/);
    await page.fill("#filter", "");
    await says(page, "#tree [aria-selected=true]", /^gate/);
  });

  await t.test("is worked by the keyboard", async () => {
    await page.focus("#tree");
    const press = async (keys, selected) => {
      for (const key of keys) {
        await page.keyboard.press(key);
      }
      await says(page, "#detail-key", selected);
    };
    await press(["ArrowLeft"], /^state$/);
    await press(["ArrowLeft", "ArrowDown"], /^world$/);
    await press(["ArrowRight"], /^world:bots$/);
    await press(["Home"], /^player$/);
    await page.keyboard.press("/");
    await page.keyboard.type("pos:fox");
    await says(page, "#key-count", /^1 of/);
    await press(["Enter"], /^world:bots:pos:fox$/);
    await page.fill("#filter", "");
  });

  await t.test("fits narrow and wide, light and dark", async () => {
    // Rows are reused as the tree shifts, which it does when the filter is cleared, so a click may meet another branch.
    await says(page, "#key-count", /^\d+$/);
    await eventually("the branch to open", async () => {
      await page.click("#tree >> text=state");
      await page.waitForSelector("#tree >> text=gate", { timeout: 3000 });
      return true;
    });
    await page.click("#tree >> text=gate");
    await page.mouse.move(0, 0);
    if (process.env.SCREENSHOTS) {
      await sleep(60_000); // for the graphs to fill
    }
    await shoot(page, "inspector");
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const [dark, ground] = [await background(), await pixels(page, "ground")];
    await page.click("#theme");
    assert.notEqual(await background(), dark);
    await eventually("the map to change colour", async () => (await pixels(page, "ground")) !== ground);
    for (const [width, height] of [[320, 640], [390, 844], [640, 900], [959, 700], [960, 700], [1900, 1050], [1440, 900]]) {
      await page.setViewportSize({ width, height });
      await assertFits(page);
      await shoot(page, `light-${width}`);
    }
  });

  await t.test("shows a peer its refusals, and offers it no moderation", async (t) => {
    const theirs = await inspect(t, browser, bo, { room });
    await says(theirs, "#refused", /forbidden\sworld:settings:pvp\sbo\s\S+\s+.*admin/);
    await says(theirs, "#unrouted", /scoer:\*\s1 key/);
    await says(theirs, "#members", /ana\sowner/);
    assert.equal(await theirs.locator("#right button:visible").count(), 0);

    // This game has no focus, so the inspector's starts at the spawn and goes with the view.
    const focus = async () => (await bo.game.call("inspect.views")).views.find((view) => !view.game).focus.position.map(Number);
    const { spawn } = await bo.game.chunks().manifest();
    assert.deepEqual(await eventually("a focus", focus), spawn.map(Number));
    await theirs.hover("#world");
    await theirs.mouse.down();
    await theirs.mouse.move(500, 400);
    await theirs.mouse.up();
    await eventually("the focus to go east", async () => (await focus())[0] > centre[0] + 20);
    const scale = await theirs.innerText("#scale");
    await theirs.mouse.wheel(0, -600);
    await eventually("a finer scale", async () => parseFloat(await theirs.innerText("#scale")) < parseFloat(scale));
    await theirs.keyboard.press("Home");
    await says(theirs, "#focus", new RegExp(`^${spawn.map(Math.round).join(", ")}`));
  });

  await t.test("goes where the game goes, and where it is told without moving the game", async () => {
    await ana.game.call("map.enter", { map: "cellar" });
    await says(page, "#no-map:not([hidden])", /no chunks/);
    await eventually("the picker", async () => (await page.inputValue("#map")) === "cellar");
    await says(page, "#legend", /0\sshapes\s0\splayers\s0\sactive/);
    await page.selectOption("#map", "town");
    await says(page, "#legend", /2\splayers/);
    assert.equal(await page.isChecked("#follow"), false);
    assert.equal((await ana.game.call("room.status")).map, "cellar");
    await ana.game.call("map.enter", { map: "town" });
  });

  await t.test("paints every kind of shape where it lies, and again after an edit", async () => {
    const chunks = ana.game.chunks("yard");
    await chunks.setManifest({ chunk_size: 32, bounds: { min: [0, 0, 0], max: [32, 8, 32] }, spawn: [16, 0, 16] });
    const box = { kind: "box", min: [2, 0, 2], max: [10, 8, 10] };
    const prism = { kind: "prism", bottom: 0, top: 8, outline: [[20, 2], [31, 3], [24, 14]] };
    const meshes = [{ vertices: [[2, 8, 20], [3, 8, 31], [14, 8, 24]], indices: [0, 1, 2] }];
    await chunks.put([0, 0, 0], { meshes, objects: [{ id: "stones", shapes: [box, prism] }] });
    await page.selectOption("#map", { label: "Another…" });
    await page.fill("dialog input", "yard");
    await page.keyboard.press("Enter");
    // The view is centred on the spawn, and is half as large again as the map.
    const solid = () => page.evaluate(() => {
      const canvas = document.getElementById("ground");
      const scale = Math.min(canvas.width, canvas.height) / 48;
      const pen = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d", { willReadFrequently: true });
      pen.drawImage(canvas, 0, 0);
      const pixel = ([x, z]) => pen.getImageData(canvas.width / 2 + (x - 16) * scale, canvas.height / 2 + (z - 16) * scale, 1, 1).data.join();
      return [[6, 6], [25, 6], [6, 25], [25, 25]].map((point) => pixel(point) !== pixel([16, 16])).join();
    });
    await eventually("a box, a prism and a triangle", async () => (await solid()) === "true,true,true,false");
    await shoot(page, "shapes");
    await chunks.put([0, 0, 0], { meshes });
    await eventually("only the triangle", async () => (await solid()) === "false,false,true,false");
    await page.check("#follow");
    await says(page, "#map :checked", /town/);
  });

  await t.test("invites", async (t) => {
    await page.click("#invite");
    await page.locator("dialog").getByLabel("Role").selectOption("mod");
    await page.click("text=Make invite");
    await says(page, "dialog", /It expires on/);
    const { expires } = (await ana.game.call("invite.list")).invites.find((row) => row.role === "mod");
    assert.equal(Math.round((Date.parse(expires) - Date.now()) / 86_400_000), 7);
    const shown = await page.evaluate((time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" }), expires);
    assert.ok((await page.innerText("dialog")).includes(shown), shown);
    const cy = await startMember(t, "cy");
    assert.equal((await cy.game.call("room.join", { invite: await page.inputValue("dialog textarea") })).role, "mod");
    await shoot(page, "invite");
    await page.keyboard.press("Escape");
    await says(page, "#members", /cy\smod/);

    const theirs = await inspect(t, browser, cy);
    await says(theirs, "#members", /bo\speer/);
    assert.deepEqual(await theirs.locator("#members button").evaluateAll((all) => all.map((button) => button.ariaLabel)), ["Role bo", "Undo bo", "Ban bo"]);
    await theirs.click("#invite");
    assert.deepEqual(await theirs.locator("dialog").getByLabel("Role").locator("option").allTextContents(), ["read-only", "peer"]);
    await theirs.close(); // before its node goes, which it would log
  });

  await t.test("undoes after a preview, and bans after a confirmation", async () => {
    const held = async () => (await ana.game.call("get", { key: `world:objects:${bo.member}:1` })).found;
    const role = async () => (await ana.game.call("member.list")).members.find((row) => row.name === "bo").role;
    await page.getByLabel("Undo bo").click();
    await says(page, "dialog", /1 key would be put back[^]*world:objects:@bo:1[^]*crate/);
    await shoot(page, "undo");
    assert.equal(await held(), true);
    await page.click("dialog .danger");
    await says(page, "dialog", /1 key put back/);
    assert.equal(await held(), false);
    await page.click("text=Done");

    await page.getByLabel("Ban bo").click();
    await page.click("text=Cancel");
    assert.equal(await role(), "peer");
    await page.getByLabel("Ban bo").click();
    await page.click("dialog .danger");
    await says(page, "#members", /bo\sbanned/);
    assert.equal(await role(), "banned");
    await page.getByLabel("Unban bo").click();
    await page.click("dialog .primary");
    await says(page, "#members", /bo\speer/);
  });

  await t.test("shows a replacement and a transfer", async () => {
    assert.equal((await ana.game.call("member.replace", { member: "cy", with: "bo" })).role, "mod");
    await says(page, "#members", /cy\sretired\s+replaced with\s+bo/);
    await ana.game.call("room.transfer", { member: "bo" });
    await says(page, "#members", /bo\sowner[^]*ana\sadmin/);
    assert.equal(await page.getByLabel("Ban bo").count(), 0);
    await shoot(page, "succession");
  });
});
