import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { eventually, Player, startBrowser, startDemo, story } from "./player.js";

test("two players", { timeout: 600_000 }, async (t) => {
  const browser = await startBrowser(t);
  if (!browser) {
    return;
  }
  const { url, demo, exited, temporary } = await startDemo(t);
  const problems = [];
  const amber = await Player.join(browser, url, problems);
  const coral = await Player.join(browser, url, problems);
  const bothSee = (...facts) => Promise.all([amber.sees(...facts), coral.sees(...facts)]);

  const step = story(t);

  await step("see each other and the bots, from nodes of their own", async () => {
    await bothSee("2 players");
    await coral.page.locator("#nodes li", { hasText: /Host.*simulator/ }).waitFor();
    assert.notEqual((await amber.call("node.status")).member, (await coral.call("node.status")).member);
    assert.deepEqual([await coral.named("you"), await coral.named("authority"), await coral.named("simulator")], ["Coral", "Host", "Host"]);
    await coral.seesBotsRunBy(await coral.authority());
  });

  await step("cannot move each other", async () => {
    const { member } = await amber.call("node.status");
    for (const key of [`world:walkers:${member}`, `player:map:${member}`]) {
      assert.deepEqual([(await amber.call("can_write", { key })).allowed, (await coral.call("can_write", { key })).allowed], [true, false]);
    }
  });

  await step("build, and remove", async () => {
    await amber.click(18, 17);
    await amber.click(18, 17, { height: 1 });
    await bothSee("2 blocks");
    await coral.click(18, 17, { height: 2, button: "right" });
    await bothSee("1 block");
    await bothSee("Team score 2", "1 drop");
  });

  await step("pick up a drop, and are stopped by a block", async () => {
    assert.ok((await coral.walk(["s", "d"], (x) => x >= 17.1))[0] <= 17.7);
    await Promise.all([coral.sees("1 gem in your bag"), amber.sees("0 drops", "0 gems in your bag")]);
    await coral.page.mouse.move(0, 0);
    await eventually("Amber's colour on Coral's screen", async () => (await coral.colorOn(18, 17)) === "ffb43a");
  });

  await step("share a chest, whose last gem goes to one of them", async () => {
    const use = (player, button) => player.click(17, 14, { height: 0.5, button });
    await use(coral, "left");
    await Promise.all([amber.sees("4 in the chest"), coral.sees("0 gems in your bag")]);
    for (const left of [3, 2, 1]) {
      await use(amber, "right");
      await bothSee(`${left} in the chest`);
    }
    await Promise.all([use(amber, "right"), use(coral, "right")]);
    await bothSee("0 in the chest");
    await eventually("one of them to be told", async () => {
      const [ours, theirs] = await Promise.all([amber, coral].map(({ page }) => page.textContent("main")));
      const [winner, loser] = ours.includes("4 gems in your bag") ? [ours, theirs] : [theirs, ours];
      return /[14] gems? in your bag/.test(winner) && /[03] gems in your bag.*no gem to move/s.test(loser);
    });
  });

  await step("leave a drop lying, and are stopped by a wall of the map", async () => {
    await amber.click(12, 19);
    await amber.sees("2 blocks");
    await amber.click(12, 19, { height: 1, button: "right" });
    await bothSee("1 block", "1 drop");
    await amber.walk(["w"], (x, z) => x < 9.5 && z < 9.5); // along the ruin's wall, through its gate and into the far corner
    const { value } = await coral.call("get", { key: `world:walkers:${(await amber.call("node.status")).member}` });
    assert.deepEqual(value.position.map((n) => n.toFixed(2)), ["9.35", "1.00", "9.35"]);
  });

  await step("change map, and find their blocks on the return", async () => {
    await amber.press("Go to the cavern");
    await Promise.all([amber.sees("cavern", "1 player", "5 bots", "0 blocks"), coral.sees("1 player")]);
    assert.equal(await coral.named("cavern"), "Amber");
    await amber.page.locator("#nodes li", { hasText: /Host.*simulator/ }).waitFor();
    await coral.seesBotsRunBy(await coral.authority());
    await amber.press("Go to the meadow");
    await bothSee("meadow", "2 players", "1 block");
  });

  await step("build apart while one is offline, and merge", async () => {
    await coral.press("Go offline");
    await bothSee("1 player");
    await coral.click(19, 13);
    await amber.click(15, 20);
    await bothSee("2 blocks", "Team score 4");
    await coral.press("Come back online");
    await bothSee("2 players", "3 blocks", "Team score 5");
  });

  await step("play on when the host stops", async () => {
    await amber.page.locator("#nodes li", { hasText: /Host.*authority/ }).waitFor();
    await amber.press("Stop the authority");
    await Promise.all([amber, coral].map(({ page }) => page.locator("#nodes li", { hasText: /(Amber|Coral).*authority/ }).waitFor()));
    await coral.click(20, 18);
    await bothSee("4 blocks");
  });

  await step("play on when the next authority stops, which can come back", async () => {
    const name = await eventually("one authority", async () => {
      const [ours, theirs] = [await amber.named("authority"), await coral.named("authority")];
      return ours === theirs && ours;
    });
    const [stopped, left] = name === "Amber" ? [amber, coral] : [coral, amber];
    await left.press("Stop the authority");
    await stopped.page.getByText("Your node is stopped").waitFor();
    await left.page.locator("#nodes li", { hasText: /you.*authority.*simulator/ }).waitFor();
    await left.seesBotsRunBy((await left.call("node.status")).member);
    await left.click(13, 17);
    await left.sees("1 player", "5 blocks");

    await stopped.page.locator("#nodes li", { hasText: name }).getByRole("button").click();
    await bothSee("2 players", "5 bots", "5 blocks", "16 chunks");
  });

  await step("find that the drop has faded", async () => {
    await bothSee("0 drops");
    const { entries } = await amber.call("list", { prefix: "player:bag:" });
    assert.equal(entries[0].value + entries[1].value, 4);
  });

  await step("reach their own node's inspector", async () => {
    const [inspector] = await Promise.all([amber.page.context().waitForEvent("page"), amber.page.click("#inspector")]);
    await inspector.getByText("Island").first().waitFor({ state: "attached" });
    await inspector.close();
  });

  await step("leave their blocks to a newcomer, and nothing on disk", async () => {
    await coral.page.close();
    await amber.sees("1 player");
    const [page] = await Promise.all([amber.page.context().waitForEvent("page"), amber.press("Add a player")]);
    await new Player(page).sees("2 players", "5 blocks");
    demo.kill("SIGINT");
    assert.deepEqual([await exited, readdirSync(temporary), problems], [[0, null], [], []]);
    await amber.page.getByText("The demo has ended").waitFor();
  });
});

test("a player at a desk and one on a phone", { timeout: 600_000 }, async (t) => {
  const browser = await startBrowser(t);
  if (!browser) {
    return;
  }
  const { url } = await startDemo(t);
  const problems = [];
  const amber = await Player.join(browser, url, problems);
  const coral = await Player.join(browser, url, problems, { viewport: { width: 390, height: 780 }, hasTouch: true, isMobile: true });
  const bothSee = (...facts) => Promise.all([amber.sees(...facts), coral.sees(...facts)]);
  const step = story(t);

  await step("a finger builds, removes and walks", async () => {
    const screen = await coral.page.context().newCDPSession(coral.page);
    const touch = (type, ...points) => screen.send("Input.dispatchTouchEvent", { type, touchPoints: points.map(([x, y]) => ({ x, y })) });
    await coral.page.getByText("drag").waitFor();
    await coral.page.touchscreen.tap(...(await coral.point(18, 17, 0)));
    await bothSee("1 block");
    await touch("touchStart", await coral.point(18, 17, 1));
    await bothSee("0 blocks");
    await touch("touchEnd");

    await touch("touchStart", [100, 300]);
    await touch("touchMove", [140, 340]);
    await eventually("the walk", async () => (await coral.position())[0] > 19);
    await touch("touchEnd");
    assert.equal((await coral.position())[1], 17.5);
    await bothSee("0 blocks");
  });

  await step("a block that a merge leaves floating can be removed", async () => {
    await amber.click(14, 19);
    await bothSee("1 block");
    await amber.press("Go offline");
    await bothSee("1 player");
    await amber.click(14, 19, { height: 1 });
    await coral.call("cells.set", { cells: [{ at: [14, 1, 19], tile: null }] });
    await amber.sees("2 blocks");
    await amber.press("Come back online");
    await bothSee("2 players", "1 block");
    await amber.click(14, 19, { height: 2, button: "right" });
    await bothSee("0 blocks");
  });

  await step("a player who is offline walks into a map for the first time", async () => {
    await amber.press("Go offline");
    await bothSee("1 player");
    await amber.press("Go to the cavern");
    await amber.sees("cavern", "1 player", "5 bots", "16 chunks");
    await amber.page.keyboard.down("s");
    await eventually("the walk", async () => (await amber.position())[0] > 17);
    await amber.page.keyboard.up("s");
  });

  await step("a reload keeps the player and what it built offline, and puts it beside its blocks", async () => {
    await amber.click(15, 17); // where it arrived
    await amber.sees("1 block");
    await eventually("the node to have it", async () => (await amber.call("cells.get", { at: [[15, 1, 17]] }, "cavern")).tiles[0]);
    await amber.page.reload();
    await amber.sees("cavern", "1 block");
    assert.deepEqual([await amber.named("offline"), await amber.position()], ["Amber", [15.5, 15.5]]);
    await amber.press("Come back online");
    await coral.press("Go to the cavern");
    await bothSee("cavern", "2 players", "1 block");
  });

  await step("a reload keeps a player who is alone with the host stopped", async () => {
    await amber.page.close();
    await coral.page.locator("#nodes li", { hasText: /Host.*authority/ }).waitFor();
    await coral.press("Stop the authority");
    await coral.page.locator("#nodes li", { hasText: /you.*authority/ }).waitFor();
    await coral.click(18, 17);
    await eventually("the node to have it", async () => (await coral.call("cells.get", { at: [[18, 1, 17]] }, "cavern")).tiles[0]);
    await coral.page.reload();
    await coral.sees("cavern", "1 player", "2 blocks", "16 chunks");
    assert.deepEqual([await coral.named("you"), await coral.named("stopped"), problems], ["Coral", "Host", []]);
  });
});
