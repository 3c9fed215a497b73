// Editing, adding and erasing keys, and putting revisions back.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, startBrowser, startNode } from "../../../testnet/js/harness.js";
import { failedDial, startLine } from "./line.js";
import { admit, client, inspect, lookAt, says, startMember } from "./stage.js";

const extraRoutes = `
[[route]]
prefix = "hand:"
channel = "durable"
role = "peer"
map_scope = ""
author = ["hand:"]
read = "author"

[[route]]
prefix = "score:"
channel = "both"
role = "peer"
map_scope = ""
author = []
`;

const everyKind = `{
  "null": null, "yes": true, "int": 7, "long": {"$i64": "9007199254740993"}, "whole": 7.0, "huge": 1e+21, "zero": -0.0, "nan": {"$f64": "NaN"},
  "text": "a, \\"b\\": \\u202e\\r\\n😀", "bytes": {"$bytes": "AQI="}, "empty": [[], {}], "keys": {"$map": [[1, "a"], [1.0, "b"]]},
  "price": {"$$price": "a text that is long enough for its map to be worth laying out"}, "tag": {"$tag": [1000, 2.0]},
  "link": {"$cid": "bafkreiepinbumzepnoln7co5vea4kf3lcctnqolb3u6bvsellgznymt2uq"},
  "list": [{"$v3": [1.0, 2.0, 3.0]}, {"$v2i": [1, 2]}, {"$color": [1.0, 0.5, 0.0, 1.0]}], "edited": "no"
}`;

test("the inspector mends keys", async (t) => {
  const browser = await startBrowser(t);
  if (!browser) {
    return;
  }
  const [ana, bo] = await Promise.all([startMember(t, "ana"), startMember(t, "bo")]);
  const { room } = await ana.game.call("room.create", { name: "Keep" });
  await ana.game.call("room.set_routes", { routes: (await ana.game.call("room.routes")).routes + extraRoutes });
  await admit(ana, bo);
  const line = await startLine(t, ana);
  const page = await inspect(t, browser, line, { room, expected: failedDial });

  const get = (key, { game } = ana) => game.call("get", { key });
  const arrives = (key, value, at = ana) => eventually(`${key} to arrive`, async () => client.equal((await get(key, at)).value ?? "none", value));
  const select = async (key, on = page) => {
    await on.fill("#filter", key);
    await eventually(`${key} to be selected`, async () => {
      await on.press("#filter", "Enter");
      return (await on.textContent("#detail-key")) === key;
    });
  };
  const edit = async (key, text) => {
    await select(key);
    await page.click("#edit-key");
    await page.fill("dialog textarea", text);
  };
  const confirm = (on = page) => on.click("dialog footer button:last-child");
  const closed = () => page.waitForSelector("dialog", { state: "detached" });
  const finish = () => confirm().then(closed);
  const cancel = () => page.getByRole("button", { name: "Cancel" }).click().then(closed);

  await t.test("an edit keeps the type of everything that it leaves alone", async () => {
    await ana.game.set("state:kinds", client.fromJSON(everyKind));
    await select("state:kinds");
    await page.click("#edit-key");
    await page.fill("dialog textarea", (await page.inputValue("dialog textarea")).replace('"no"', '"yes"'));
    await lookAt(page, "edit");
    await finish();
    assert.equal(client.toJSON((await get("state:kinds")).value), client.toJSON(client.fromJSON(everyKind.replace('"no"', '"yes"'))));
  });

  await t.test("bad JSON, a change of type and a refusal each say why, and keep what was typed", async () => {
    await ana.game.set("state:cart", { speed: 1.5 });
    await edit("state:cart", '{\n  "speed": fast\n}');
    await confirm();
    await says(page, "dialog [role=alert]", /expected a value.*on line 2\. Text .* double quotes/);
    assert.equal(await page.inputValue("dialog textarea"), '{\n  "speed": fast\n}');
    const deep = `{"more": ${"[".repeat(40)}${"]".repeat(40)}}`;
    await page.fill("dialog textarea", deep);
    await confirm();
    await says(page, "dialog [role=alert]", /32/);
    await page.keyboard.press("Escape");
    await says(page, "dialog", /Escape again/);
    assert.equal(await page.inputValue("dialog textarea"), deep);

    await page.fill("dialog textarea", '{"speed": 2}');
    await confirm();
    await says(page, "dialog", /\["speed"\] was a double, and would be an integer\. To keep a double, write 2\.0/);
    await lookAt(page, "retype");
    assert.deepEqual((await get("state:cart")).value, { speed: 1.5 });
    await page.getByLabel("Change the type").check();
    await finish();
    assert.deepEqual((await get("state:cart")).value, { speed: 2 });
  });

  await t.test("a change that was made meanwhile is shown, and not overwritten unasked", async () => {
    await ana.game.set("state:sign", "old");
    await edit("state:sign", '"mine"');
    await bo.game.set("state:sign", "<b>bo's</b>");
    await arrives("state:sign", "<b>bo's</b>");
    await page.dblclick("dialog .primary");
    await says(page, "dialog", /now holds this[^]*bo\s+"<b>bo's<\/b>"[^]*has changed meanwhile/);
    await lookAt(page, "conflict");
    assert.equal((await get("state:sign")).value, "<b>bo's</b>");
    await ana.game.set("state:sign", "third");
    await confirm();
    await says(page, "dialog", /ana\s+"third"/);
    await finish();
    await arrives("state:sign", "mine", bo);
  });

  await t.test("so is one that comes between the page's own check and its write", async () => {
    await edit("state:sign", '"late"');
    await page.evaluate(() => {
      const { send } = WebSocket.prototype;
      WebSocket.prototype.send = function (frame) {
        if (!new TextDecoder().decode(frame).includes("batch")) {
          return send.call(this, frame);
        }
        // Later frames may overtake this one, since replies are matched by their ids.
        WebSocket.prototype.send = send;
        window.sendBatch = () => send.call(this, frame);
      };
    });
    await confirm();
    await page.waitForFunction(() => window.sendBatch);
    await ana.game.set("state:sign", "quicker");
    await page.evaluate(() => window.sendBatch());
    await says(page, "dialog", /"quicker"[^]*has changed meanwhile/);
    await cancel();
    assert.equal((await get("state:sign")).value, "quicker");
  });

  await t.test("a key is added, edited, erased and put back by the keyboard alone", async () => {
    const { keyboard } = page;
    await select("state:sign");
    await keyboard.press("n");
    await keyboard.type("sign");
    await keyboard.press("Tab");
    await keyboard.type("1.0");
    await keyboard.press("Control+Enter");
    await says(page, "dialog", /"quicker"[^]*already has a value/);
    await keyboard.press("Shift+Tab");
    await keyboard.press("End");
    await keyboard.type(":@bo");
    await lookAt(page, "add");
    await keyboard.press("Enter");
    await closed();
    const key = `state:sign:${bo.member}`;
    assert.deepEqual((await get(key)).value, new client.Double(1));

    await page.waitForSelector("#edit-key");
    await keyboard.press("e");
    await page.waitForSelector("dialog textarea:focus");
    await keyboard.type("4");
    await keyboard.press("Control+Enter");
    await closed();
    assert.deepEqual((await get(key)).value, new client.Double(41));

    await keyboard.press("Delete");
    await says(page, "dialog", /41\.0[^]*for the whole room.*put the value back/);
    await lookAt(page, "erase");
    await keyboard.press("Tab");
    await keyboard.press("Enter");
    await closed();
    assert.equal((await get(key)).found, false);

    await says(page, "#history", /erased\s+current[^]*41\.0\s+Put back[^]*1\.0\s+Put back/);
    for (let i = 0; i < 4; i++) {
      await keyboard.press("Tab");
    }
    await lookAt(page, "history");
    await keyboard.press("Enter");
    await says(page, "dialog", /It now holds\s+no value/);
    await lookAt(page, "put-back");
    await keyboard.press("Control+Enter");
    await closed();
    assert.deepEqual((await get(key)).value, new client.Double(1));
    await says(page, "#history", /^\S+\s+ana\s+1\.0\s+current/);
    assert.equal(await page.evaluate(() => document.activeElement.closest("#detail") !== null), true);
  });

  await t.test("a counter is added to along with others' adds, and an edit keeps its lifetime", async () => {
    await ana.game.set("state:gold", 100, { ttl_s: 3600 });
    const { expires } = await get("state:gold");
    await edit("state:gold", "1");
    await page.getByLabel("Counter").selectOption("add");
    await page.getByLabel("Amount").fill("2.5");
    await confirm();
    await says(page, "dialog [role=alert]", /whole number/);
    await page.getByLabel("Amount").fill("-30");
    await ana.game.add("state:gold", 5);
    await lookAt(page, "counter");
    await finish();
    assert.equal((await get("state:gold")).value, 75);

    await edit("state:gold", "500");
    await finish();
    const after = await get("state:gold");
    assert.equal(after.value, 500);
    // The time that is left is counted before the write is sent.
    assert.ok(Math.abs(Date.parse(after.expires) - Date.parse(expires)) < 60_000, `${expires} became ${after.expires}`);
    await edit("state:gold", "500");
    await page.getByLabel("Lifetime").selectOption("no limit");
    await finish();
    assert.equal((await get("state:gold")).expires, undefined);
  });

  await t.test("a key keeps its channel, and a new one with no row is stored", async () => {
    await ana.game.set("player:pos:scout", [1, 0, 1]);
    await edit("player:pos:scout", "[9, 0, 9]");
    await says(page, "dialog", /realtime.*not saved.*when this page closes/);
    await ana.game.set("player:pos:scout", [2, 0, 2]);
    await confirm();
    await says(page, "dialog", /\[2, 0, 2\][^]*has changed meanwhile/);
    await ana.game.set("player:pos:scout", [3, 0, 3]);
    await page.getByLabel("Do not check").check();
    await finish();
    assert.deepEqual(await get("player:pos:scout"), { found: true, value: [9, 0, 9], channel: "realtime", writer: ana.member });
    await page.click("#erase-key");
    await says(page, "dialog", /cannot be undone/);
    await finish();
    assert.equal((await get("player:pos:scout")).found, false);

    await ana.game.set("loose:ball", "rolling");
    await ana.game.set("score:red", "none");
    for (const [key, stored] of [["loose:ball", false], ["score:red", true]]) {
      await edit(key, '"edited"');
      await finish();
      await arrives(key, "edited", bo);
      assert.equal("version" in (await get(key)), stored);
    }
    await page.click("#add-key");
    await page.fill("dialog input", "loose:note");
    await page.fill("dialog textarea", "null");
    await finish();
    assert.equal((await get("loose:note")).channel, "durable");
  });

  await t.test("an edit goes to the map that it was opened in, although the game moves on", async () => {
    await ana.game.set("world:sky:time", "noon");
    await edit("world:sky:time", '"dusk"');
    await says(page, "dialog", /in the map default only/);
    await ana.game.call("map.enter", { map: "cave" });
    await ana.game.set("world:sky:time", "noon");
    await eventually("the page to hear of the move", async () => (await page.locator("#map option[value=cave]").count()) > 0);
    await finish();
    await arrives("world:sky:time", "dusk", bo);
    assert.equal((await get("world:sky:time")).value, "noon");
    await says(page, "#map :checked", /cave/);
  });

  await t.test("a private value is replaced sealed, after a warning, and is never shown", async () => {
    const key = `hand:${bo.member}:1`;
    await bo.game.set(key, "ace");
    await edit(key, '"two"');
    await says(page, "dialog", /cannot read[^]*only bo and this node/);
    await bo.game.set(key, "king");
    await eventually("the second card", async () => (await ana.game.call("history", { key })).revisions.length === 2);
    await confirm();
    await says(page, "dialog", /bo\s+private[^]*has changed meanwhile/);
    await lookAt(page, "private");
    await finish();
    await arrives(key, "two", bo);
    await says(page, "#history", /"two"\s+current\s+\S+\s+bo\s+private\s+\S+\s+bo\s+private$/);
  });

  await t.test("a peer is offered only what it may write, and the node refuses the rest", async (t) => {
    await ana.game.set("world:settings:pvp", true);
    await ana.game.set("world:settings:pvp", false);
    const theirs = await inspect(t, browser, bo, { room });
    await select("world:settings:pvp", theirs);
    await says(theirs, "#detail-locked", /cannot change this key.*admin/);
    await says(theirs, "#history", /true/);
    assert.equal(await theirs.locator("#edit-key:visible, #erase-key:visible, #history button:visible").count(), 0);
    await lookAt(theirs, "locked");
    await theirs.click("#add-key");
    await theirs.fill("dialog input", "world:settings:cheats");
    await says(theirs, "dialog", /admin/);
    await theirs.fill("dialog textarea", "true");
    await confirm(theirs);
    await says(theirs, "dialog [role=alert]", /admin/);
    assert.equal((await get("world:settings:cheats", bo)).found, false);
  });

  await t.test("what was typed outlasts a lost connection", async () => {
    await edit("state:sign", '"patient"');
    line.cut();
    await says(page, "#connection", /Away/);
    await confirm();
    await says(page, "dialog [role=alert]", /away, so nothing was changed/);
    line.mend();
    await says(page, "#connection", /Live/);
    await finish();
    assert.equal((await get("state:sign")).value, "patient");
  });

  await t.test("a room whose authority is away can still be mended, without the check", async () => {
    await ana.game.call("member.set_host", { member: bo.member, host: true });
    await ana.game.call("room.settings", { failover: "host" });
    await bo.stop();
    await edit("state:sign", '"alone"');
    await confirm();
    await says(page, "dialog", /do without the check/);
    await lookAt(page, "no-authority");
    await page.getByLabel("Do not check").check();
    await finish();
    assert.equal((await get("state:sign")).value, "alone");
  });

  await t.test("what was typed can still be copied after the node has restarted", async (t) => {
    await edit("state:sign", '"precious"');
    await ana.stop();
    await startNode(t, { data: ana.data, args: ["--api", new URL(ana.http).host] });
    await page.waitForSelector("#gate");
    await confirm();
    await says(page, "dialog [role=alert]", /restarted, so nothing was changed\. Copy what you typed/);
    assert.equal(await page.inputValue("dialog textarea"), '"precious"');
  });
});
