// Dialogs do what they showed, and nothing after they were cancelled.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, startBrowser } from "../../../testnet/js/harness.js";
import { failedDial, startLine } from "./line.js";
import { admit, assertFits, inspect, says, shoot, startMember } from "./stage.js";

test("the inspector's dialogs", async (t) => {
  const browser = await startBrowser(t);
  if (!browser) {
    return;
  }
  const [ana, bo] = await Promise.all([startMember(t, "ana"), startMember(t, "bo")]);
  const { room } = await ana.game.call("room.create", { name: "Keep" });
  await admit(ana, bo);
  const line = await startLine(t, ana);
  const page = await inspect(t, browser, line, { room, expected: failedDial });
  const held = async (key) => (await ana.game.call("get", { key })).value;
  const vandalise = async (key, value) => {
    await bo.game.set(key, value);
    await eventually(`${key} to arrive`, async () => (await held(key)) === value);
  };

  /** Confirms the open dialog while the node cannot answer, tries every way out, and then lets the call through. */
  const confirmSlowly = async () => {
    line.hold();
    await page.click("dialog :is(.danger, .primary)");
    await says(page, "dialog", /cannot be cancelled/);
    assert.equal(await page.locator("dialog :is(button, select, input):enabled").count(), 0);
    await page.getByRole("button", { name: /^(Cancel|Close)$/ }).click({ force: true });
    for (let i = 0; i < 3; i++) {
      await page.keyboard.press("Escape");
      await page.waitForSelector("dialog[open]");
    }
    line.release();
  };

  await t.test("an undo changes what it listed, and nothing that came later", async () => {
    await ana.game.set("state:ratio", 0.9951);
    await eventually("the ratio", async () => (await bo.game.call("get", { key: "state:ratio" })).found);
    await vandalise("state:ratio", 0.9999);
    await vandalise("state:again", 1);
    await page.getByLabel("Undo bo").click();
    await says(page, "dialog", /2 keys would be put back[^]*state:ratio\s+from\s+0\.9999\s+to\s+0\.9951/);
    await page.setViewportSize({ width: 360, height: 700 });
    await assertFits(page);
    await shoot(page, "undo-phone");
    await page.setViewportSize({ width: 1440, height: 900 });
    await vandalise("state:unlisted", 1);
    await vandalise("state:again", 2);
    await confirmSlowly();
    await says(page, "dialog", /1 key put back, and 1 left alone\.\s+state:again\s+Left alone: someone changed it meanwhile/);
    assert.deepEqual(await Promise.all(["state:ratio", "state:again", "state:unlisted"].map(held)), [0.9951, 2, 1]);
    await page.click("text=Done");
  });

  await t.test("an undo whose preview the node has forgotten shows a new one", async () => {
    await page.getByLabel("Undo bo").click();
    await says(page, "dialog", /2 keys would be put back/);
    await vandalise("state:third", 1);
    for (let i = 0; i < 16; i++) {
      await ana.game.call("member.undo", { member: bo.member, since_s: 1, dry_run: true });
    }
    await page.click("dialog .danger");
    await says(page, "dialog", /3 keys would be put back[^]*nothing was changed/);
    await page.getByRole("button", { name: "Cancel" }).click();
    assert.equal(await held("state:again"), 2);
  });

  await t.test("a ban, an unban, an invite and a move stay open until the node has answered", async () => {
    for (const [verb, role] of [["Ban", "banned"], ["Unban", "peer"]]) {
      await page.getByLabel(`${verb} bo`, { exact: true }).click();
      await confirmSlowly();
      await says(page, "#members", new RegExp(`bo\\s${role}`));
      await page.waitForSelector("dialog", { state: "detached" });
    }
    await page.click("#invite");
    await page.getByLabel("Expires").selectOption("never");
    await confirmSlowly();
    await says(page, "dialog", /It never expires/);
    await page.keyboard.press("Escape");
    await page.selectOption("#map", { label: "Another…" });
    await page.fill("dialog input", "attic");
    await confirmSlowly();
    await says(page, "#map :checked", /attic/);
    await page.waitForSelector("dialog", { state: "detached" });
  });

  await t.test("an action whose answer is lost says that it may have been done", async () => {
    await page.getByLabel("Ban bo").click();
    line.hold();
    await page.click("dialog .danger");
    line.cut();
    await says(page, "dialog", /may or may not have been done/);
    await page.getByRole("button", { name: "Close" }).click();
    await page.waitForSelector("dialog", { state: "detached" });
  });
});
