import assert from "node:assert/strict";
import { test } from "node:test";
import { WebSocket } from "ws";
import { eventually, Player, startBrowser, startDemo, story } from "./player.js";

const phone = { viewport: { width: 390, height: 664 }, hasTouch: true, isMobile: true };

test("a phone joins as a guest", { timeout: 600_000 }, async (t) => {
  // A browser trusts a page from 127.0.0.1 as it does not trust one from a LAN, so the phone has another name for it.
  const browser = await startBrowser(t, ["--host-resolver-rules=MAP lan.test 127.0.0.1"]);
  if (!browser) {
    return;
  }
  const { url, guest_url: guestURL } = await startDemo(t, "--lan");
  const link = guestURL.replace("127.0.0.1", "lan.test");
  const problems = [];
  const lime = await Player.join(browser, link, problems, phone);
  const step = story(t);
  let amber;
  const bothSee = (...facts) => Promise.all([amber.sees(...facts), lime.sees(...facts)]);

  await step("it joins, from a page that is not a secure context", async () => {
    assert.deepEqual([await lime.page.evaluate(() => isSecureContext), await lime.named("you")], [false, "Lime"]);
    amber = await Player.join(browser, url, problems);
    await bothSee("2 players");
    await amber.page.locator("#nodes li", { hasText: "Lime (guest)" }).waitFor();
    await lime.page.locator("#nodes li", { hasText: /Amber.*meadow/ }).waitFor();
    await amber.seesBotsRunBy(await amber.authority());
    assert.equal(await amber.page.getAttribute("#phone", "href"), guestURL);
    await eventually("the QR code", () => amber.page.evaluate(() => document.getElementById("code").naturalWidth));
  });

  await step("its port has no seat and no inspector, and so no token", async () => {
    for (const path of ["seat", "phone.png", "index.html", "inspector"]) {
      assert.equal((await fetch(new URL(path, guestURL))).status, 404, path);
    }
    const seat = new WebSocket(new URL("seat", guestURL.replace("http", "ws")));
    assert.match((await new Promise((resolve) => seat.on("error", resolve).on("message", resolve))).message, /404/);
  });

  await step("a finger builds, removes and walks", async () => {
    const screen = await lime.page.context().newCDPSession(lime.page);
    const touch = (type, ...points) => screen.send("Input.dispatchTouchEvent", { type, touchPoints: points.map(([x, y]) => ({ x, y })) });
    await lime.page.touchscreen.tap(...(await lime.point(19, 17, 0)));
    await bothSee("1 block", "Team score 1");
    await Promise.all([lime.screenshot("phone"), amber.screenshot("desk")]);
    await touch("touchStart", await lime.point(19, 17, 1));
    await bothSee("0 blocks", "1 drop");
    await touch("touchEnd");

    await touch("touchStart", [190, 400]);
    await eventually("the gem", async () => {
      const [x, z] = await lime.position();
      const [right, down] = [19.5 - x - (17.5 - z), 19.5 - x + (17.5 - z)];
      await touch("touchMove", [190 + (40 * right) / Math.hypot(right, down), 400 + (40 * down) / Math.hypot(right, down)]);
      return /1 gem in your bag/.test(await lime.page.textContent("#loot"));
    });
    await touch("touchEnd");
    await bothSee("0 drops");
  });

  await step("it is the same player in the same map after a reload, with or without the link", async () => {
    await lime.page.getByRole("button", { name: "Go to the cavern" }).tap();
    await lime.sees("cavern", "16 chunks");
    for (const reload of [() => lime.page.reload(), () => lime.page.goto(new URL(link).origin)]) {
      await reload();
      await lime.sees("cavern", "1 gem in your bag", "16 chunks");
      assert.equal(await lime.named("you"), "Lime");
    }
  });

  await step("it waits for the host, and plays on", async () => {
    await amber.page.locator("#nodes li", { hasText: /Host.*authority/ }).waitFor();
    await amber.press("Stop the authority");
    await lime.page.getByText("The host is away").waitFor();
    await lime.page.setViewportSize({ width: 750, height: 340 });
    await lime.screenshot("phone-sideways");
    await amber.press("Start");
    await lime.page.getByText("The host is away").waitFor({ state: "hidden" });
    await amber.press("Go to the cavern");
    await bothSee("cavern", "2 players", "16 chunks");
  });

  await step("another phone is another player, and needs the link", async () => {
    const plum = await Player.join(browser, link, problems, phone);
    assert.equal(await plum.named("you"), "Plum");
    await lime.page.locator("#nodes li", { hasText: "Plum" }).waitFor();
    const stranger = await browser.newPage(phone);
    await stranger.goto(new URL(link).origin);
    await stranger.getByText("needs an invite").waitFor();
    assert.deepEqual(problems, []);
  });
});
