// How the members panel shows the way that realtime keys take.
import { test } from "node:test";
import { startBrowser } from "../../../testnet/js/harness.js";
import { admit, assertFits, client, inspect, says, shoot, startMember } from "./stage.js";
import { animate } from "./town.js";

test("the inspector's links", async (t) => {
  const browser = await startBrowser(t);
  if (!browser) {
    return;
  }
  const [ana, bo] = await Promise.all([startMember(t, "ana"), startMember(t, "bo")]);
  const { room } = await ana.game.call("room.create", { name: "Keep" });
  await admit(ana, bo);
  const page = await inspect(t, browser, ana, { room });

  await t.test("have a carrier, a rate and a focus", async () => {
    bo.game.focusRealtime([0, 0, 0], 1e6);
    animate(t, (seconds) => ana.game.notify("set", { key: `player:pos:${ana.member}`, value: [seconds % 100, 0, 0] }));
    await says(page, "#members", /bo\speer[^]*\s(stream|datagram)\s[1-9][\d.]*\/s out\s(\S+ loss\s)?focused$/);
    await page.waitForSelector("#budget", { state: "hidden" });
  });

  // No budget applies on loopback, so the node's answers are altered on their way.
  await t.test("show loss, a forwarding host, and a budget that slows someone", async () => {
    let extra = { carrier: "datagram", loss: 0.125, slowed_to: 5, via: ana.member };
    await page.routeWebSocket(/./, (socket) => socket.connectToServer().onMessage((data) => {
      const frame = typeof data === "string" ? undefined : client.fromCBOR(new Uint8Array(data));
      frame?.result?.links?.forEach((link) => Object.assign(link, extra));
      socket.send(frame?.result?.links ? Buffer.from(client.toCBOR(frame)) : data);
    }));
    await page.reload();
    await says(page, "#members", /datagram\s\S+ out\s13% loss\sfocused\sslowed to 5\/s\svia\s+ana/);
    await says(page, "#budget", /slowing realtime keys to 1 member\. Raise --upload.*focus.*preferred host/);
    await assertFits(page);
    await shoot(page, "slowed");
    extra = {};
    await page.waitForSelector("#budget", { state: "hidden" });
  });
});
