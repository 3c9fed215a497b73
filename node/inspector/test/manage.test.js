// Roles, storage, invites and saves, and who may drive the page.
import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, startBrowser } from "../../../testnet/js/harness.js";
import { admit, inspect, lookAt, says, startMember } from "./stage.js";

/** The dialog that is on top. */
const top = "dialog:last-of-type";

test("the inspector manages a room", async (t) => {
  const browser = await startBrowser(t, ["--host-resolver-rules=MAP elsewhere.test 127.0.0.1"]);
  if (!browser) {
    return;
  }
  const [ana, bo] = await Promise.all([startMember(t, "ana"), startMember(t, "bo")]);
  const { room } = await ana.game.call("room.create", { name: "Keep" });
  await admit(ana, bo);
  const page = await inspect(t, browser, ana, { room, colorScheme: "dark", permissions: ["clipboard-read", "clipboard-write"] });
  const press = (name, on = page) => on.locator(top).getByRole("button", { name, exact: true }).click();
  const dialogs = (n) => eventually(`${n} dialogs`, async () => (await page.locator("dialog").count()) === n);
  const held = async (key) => (await ana.game.call("get", { key })).value;
  const saves = async () => (await ana.game.call("save.list")).saves;

  await t.test("shows each member's storage against the quota", async () => {
    await ana.game.call("room.settings", { member_quota: 1 << 20 });
    await bo.game.set("state:crate:0", new Uint8Array(240 << 10));
    await says(page, "#members", /stored, no quota[^]*24[01] KiB of 1 MiB/);
    for (const i of [1, 2, 3]) {
      await bo.game.set(`state:crate:${i}`, new Uint8Array(240 << 10));
    }
    await says(page, "#members", /96\d KiB of 1 MiB\s+nearly full/);
    await lookAt(page, "storage");
  });

  await t.test("changes a role, warns of a demotion, and keeps the keyboard's place", async () => {
    await page.getByLabel("Role bo").press("Enter");
    assert.deepEqual(await page.locator("dialog option").allTextContents(), ["read-only", "peer", "mod", "admin"]);
    await page.keyboard.press("ArrowUp");
    await says(page, "dialog", /A demotion revokes/);
    await lookAt(page, "role");
    await page.selectOption("dialog select", "mod");
    await page.keyboard.press("Control+Enter");
    await says(page, "#members", /bo\smod[^]*stored, no quota/);
    assert.equal(await page.evaluate(() => document.activeElement.ariaLabel), "Role bo");
    await eventually("bo to hear of it", () => bo.game.role === "mod");
  });

  await t.test("makes, copies, lists and revokes an invite", async () => {
    await page.click("#invite");
    await page.locator("dialog").getByLabel("Role").selectOption("admin");
    await press("Make invite");
    await press("Copy");
    await says(page, "dialog", /admin\s+open\s+ana[^]*0 of 1 used[^]*peer\s+open[^]*1 used/);
    await lookAt(page, "invites");
    const invite = await page.evaluate(() => navigator.clipboard.readText());
    const state = async () => (await ana.game.call("invite.list")).invites.find(({ role }) => role === "admin").state;
    await page.click("dialog li:has-text('admin') button");
    await says(page, top, /cannot be undone/);
    await lookAt(page, "revoke");
    await press("Cancel");
    assert.equal(await state(), "open");
    await dialogs(1);
    await page.click("dialog li:has-text('admin') button");
    await press("Revoke");
    await dialogs(1);
    await says(page, "dialog", /admin\s+revoked/);
    const cy = await startMember(t, "cy");
    await assert.rejects(cy.game.call("room.join", { invite }), { reason: "invite_revoked" });
    await press("Done");
  });

  await t.test("makes a save, and asks before it replaces one", async () => {
    await ana.game.set("state:gate", "shut");
    await page.click("#saves");
    await page.fill("dialog input", "a/b");
    await page.keyboard.press("Enter");
    await says(page, "dialog [role=alert]", /cannot hold '\/'/);
    assert.equal(await page.inputValue("dialog input"), "a/b");
    await page.fill("dialog input", "before the siege");
    await page.keyboard.press("Enter");
    await says(page, "dialog ol", /before the siege[^]*5 keys/);
    await ana.game.set("state:flag", "red");
    await page.fill("dialog input", "before the siege");
    await page.keyboard.press("Enter");
    await says(page, top, /Replacing this save cannot be undone/);
    await press("Cancel");
    assert.equal((await saves())[0].keys, 5);
    await dialogs(1);
    await page.keyboard.press("Enter");
    await press("Replace");
    await says(page, "dialog ol", /6 keys/);
    await dialogs(1);
  });

  await t.test("rolls the room back, with a save that undoes that", async () => {
    await ana.game.set("state:gate", "broken");
    await ana.game.set("state:rubble", 1);
    await press("Load before the siege");
    await lookAt(page, "load");
    await press("Roll back");
    await says(page, top, /1 key written, 1 erased and 5 unchanged[^]*To undo this, load before-load-/);
    assert.deepEqual([await held("state:gate"), await held("state:rubble")], ["shut", undefined]);
    await press("Done");
    await page.getByLabel("Load before-load-").click();
    await page.getByLabel("as it is now first").uncheck();
    await press("Roll back");
    await says(page, top, /rolled back/);
    assert.deepEqual([await held("state:gate"), await held("state:rubble"), (await saves()).length], ["broken", 1, 2]);
    await press("Done");
    await dialogs(1);
    await press("Close");
  });

  await t.test("says why a save cannot be loaded, and deletes it after a confirmation", async () => {
    writeFileSync(join((await ana.game.call("save.list")).dir, "torn.wnsave"), "not a save");
    await page.click("#saves");
    await says(page, "dialog ol", /torn\s+Delete\s+It cannot be loaded/);
    await lookAt(page, "saves");
    await press("Delete torn");
    await says(page, top, /cannot be undone/);
    assert.equal((await saves()).length, 3);
    await press("Delete");
    await dialogs(1);
    assert.equal((await saves()).length, 2);
    await press("Close");
  });

  await t.test("offers a mod no admin's invite and no rollback, but a room of its own", async (t) => {
    await ana.game.call("invite.create", { role: "mod" });
    await eventually("the invite", async () => (await bo.game.call("invite.list")).invites.length === 3);
    const theirs = await inspect(t, browser, bo, { room });
    await theirs.click("#invite");
    await says(theirs, "dialog ol", /mod\s+open\s+ana\s+Made[^]*peer\s+open\s+ana\s+Revoke/);
    await press("Close", theirs);
    await theirs.click("#saves");
    await theirs.fill("dialog input", "mine");
    await press("Save now", theirs);
    await press("Load mine", theirs);
    await says(theirs, top, /needs the role admin/);
    assert.deepEqual(await theirs.locator(`${top} option`).allTextContents(), ["Make a new room from it"]);
    await assert.rejects(bo.game.call("save.load", { name: "mine" }), { reason: "forbidden" });
    await press("Make room", theirs);
    await says(theirs, top, /now the new room/);
    await press("Done", theirs);
    await theirs.waitForSelector("dialog", { state: "detached" });
    await says(theirs, "#self", /bo\s+owner/);
    assert.equal(bo.game.room, room);
  });

  await t.test("cannot be framed, steered or stood in for by another site, even one that has the token", async (t) => {
    const site = createServer((_, response) => response.setHeader("Content-Type", "text/html").end("<p>Another site"));
    await once(site.listen(0, "127.0.0.1"), "listening");
    const other = await browser.newPage();
    t.after(() => other.close().then(() => site.close()));
    await other.goto(`http://elsewhere.test:${site.address().port}/`);
    const link = `${ana.http}/#token=${ana.token}`;

    const opened = await other.evaluate((api) => new Promise((resolve) => Object.assign(new WebSocket(api), { onopen: () => resolve(true), onerror: () => resolve(false) })), ana.api);
    assert.equal(opened, false);
    const refusal = other.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
    await other.evaluate((src) => document.body.append(Object.assign(document.createElement("iframe"), { src })), link);
    await refusal;
    const [popup] = await Promise.all([other.context().waitForEvent("page"), other.evaluate((link) => void (window.handle = open(link)), link)]);
    await popup.waitForSelector("#app");
    assert.equal(await popup.evaluate(() => opener), null);
  });
});
