// A member whose name, keys and values try to be more than text.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startBrowser } from "../../../testnet/js/harness.js";
import { admit, assertFits, choose, client, inspect, says, shoot, startMember } from "./stage.js";

const markup = `<img src=x onerror=alert(1)>`;
const name = `${markup}${"W".repeat(90)}`;
const nested = (depth) => (depth === 0 ? "core" : { inner: nested(depth - 1) });

/** By the end of each key: its value, and what the detail shows of it. */
const values = {
  markup: [`</pre><script>alert(1)</script>`, /^"<\/pre><script>alert\(1\)<\/script>"$/],
  bidi: ["safe\u202egpj.exe\u2066", /^"safe\\u202egpj\.exe\\u2066"$/],
  controls: ["\0\x1b[2J\r\n\x7f\x85\u2028", /^"\\u0000\\u001b\[2J\\r\\n\\u007f\\u0085\\u2028"$/],
  marks: ["z" + "\u0301".repeat(500), /^"z\u0301{4}…"$/],
  long: ["W".repeat(262_000), /^"W{2000}…" \(262,000 long\)$/],
  deep: [nested(32), /(inner: \{\s+){31}inner: "core"/],
  wide: [Array(200_000).fill(1), /Copy value has all of it\.$/],
  fields: [{ [markup]: 1, ["__proto__"]: 2, ["k".repeat(100_000)]: 3 }, /__proto__: 2,\s+"<img src=x onerror=alert\(1\)>": 1/],
  kinds: [
    [2n ** 63n - 1n, NaN, -0, new Uint8Array(100_000), new Map([[1, null]]), new client.Tagged(1000, new client.Double(7)), {}],
    /9223372036854775807,\s+NaN,\s+-0\.0,\s+\$bytes 0{64}… \(100,000 long\),\s+\{\s+1: null\s+\},\s+\$tag 1000 7\.0,\s+\{\}/,
  ],
};

/** Checks that the page has only its own elements, and no character that could hide or reorder text. */
async function assertTame(page) {
  const { tags, text } = await page.evaluate(() => ({
    tags: [...document.body.querySelectorAll("script, img:not([src='icon.svg']), [onerror]")].map((element) => element.tagName),
    text: [document.title, document.body.textContent, ...[...document.querySelectorAll("[title]")].map((element) => element.title)].join(),
  }));
  assert.deepEqual(tags, []);
  assert.equal(text.match(/(?!\n)[\p{Cc}\p{Cf}\p{Zl}]/u), null);
  assert.ok(text.length < 50_000, `the page has ${text.length} characters`);
  await assertFits(page);
}

test("hostile names, keys and values are shown as text", async (t) => {
  const browser = await startBrowser(t);
  if (!browser) {
    return;
  }
  const [ana, vandal] = await Promise.all([startMember(t, "ana"), startMember(t, name)]);
  const { room } = await ana.game.call("room.create", { name });
  await admit(ana, vandal, "mod");
  for (const [key, [value]] of Object.entries(values)) {
    await vandal.game.set(`state:value:${key}`, value);
  }
  const keys = [`state:${markup}`, "state:evil\u202eyek", `state:${"W".repeat(500)}`, `state${":".repeat(500)}end`, "state:__proto__"];
  for (const key of keys) {
    await vandal.game.set(key, 1);
  }
  await vandal.game.call("claim", { name: `${name}\u202e` });
  await vandal.game.set(`player:pos:${vandal.member}`, [0, 0, 0]);
  await vandal.game.set(`player:pos:${markup}`, [1e300, NaN, "x"]);
  await vandal.game.set(`player:map:${vandal.member}`, `${markup}\u202e`);
  await vandal.game.set("world:chunks:manifest", { chunk_size: -1, spawn: [1e308, 0, -1e308], bounds: markup });
  await ana.game.set(`${name}\u202e:x`, 1);
  await assert.rejects(ana.game.set(`world:objects::${name}\u202e${name}`, 1));

  const page = await inspect(t, browser, ana, { room, viewport: { width: 1000, height: 700 } });
  for (const selector of ["#room", "#map", "#members", "#claims", "#unrouted", "#refused"]) {
    await says(page, selector, /<img src=x onerror=alert\(1\)>/);
  }
  for (const [key, [, shown]] of Object.entries(values)) {
    await choose(page, `value:${key}`);
    await says(page, "#detail-value", shown);
    await says(page, "#history", /current/);
    await assertTame(page);
  }
  for (const key of keys) {
    await choose(page, key);
    await page.waitForFunction((shown) => document.getElementById("detail-key").textContent === shown, key.replace("\u202e", "\\u202e"));
    await page.fill("#filter", "");
    await page.waitForSelector("#tree [aria-selected=true]:not([aria-level='1'])");
    await assertTame(page);
  }
  for (const key of ["markup", "bidi", "controls", "marks"]) {
    await choose(page, `value:${key}`);
    await says(page, "#detail-value", values[key][1]);
    await page.click("#edit-key");
    const text = await page.inputValue("dialog textarea");
    assert.equal(text.match(/[\p{Cc}\p{Cf}\p{Zl}]/u), null);
    assert.equal(client.fromJSON(text), values[key][0]);
    await assertTame(page);
    await page.keyboard.press("Escape");
  }
  for (const [opener, shown] of [["#members >> text=Role", /<img src=x/], ["#invite", /mod\s+open\s+ana/], ["#saves", /no saves|files are in/]]) {
    await page.click(opener);
    await says(page, "dialog", shown);
    await assertTame(page);
    await page.keyboard.press("Escape");
  }
  await choose(page, "value:deep");
  await page.$eval("#filter", (filter) => { // a paste and Enter within one frame
    filter.value = "value:bidi";
    filter.dispatchEvent(new Event("input"));
    filter.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
  });
  await says(page, "#detail-value", values.bidi[1]);
  await choose(page, "value:fields");
  await page.fill("#filter", "state:");
  await shoot(page, "hostile");
  await page.click("#members >> text=Undo");
  await says(page, "dialog", /15 keys would be put back/);
  await assertTame(page);
  await shoot(page, "hostile-undo");
  await page.click("dialog summary >> text=script");
  await page.setViewportSize({ width: 320, height: 640 });
  await assertTame(page);
  await shoot(page, "hostile-phone");
});
