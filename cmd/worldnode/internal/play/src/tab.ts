// Playing in a tab, on a node of its own that the demo runs, with the buttons that stop nodes and cut them off.
import { connect, type World } from "./client.js";
import type { Game } from "./game.js";
import { byID, log, type Row, say, type Setting } from "./panel.js";
import { Seat } from "./seat.js";

export async function joinAsTab(): Promise<{ world: World; setting: Setting }> {
  byID("add").onclick = () => open("/", "_blank", "popup,noopener,width=1100,height=700");
  const seat = new Seat(log);
  await seat.taken;
  if (seat.guestLink) {
    byID<HTMLAnchorElement>("phone").href = seat.guestLink;
    byID<HTMLImageElement>("code").src = "phone.png";
  }
  const world = await connect({ ...seat.locate(), locate: () => seat.locate() });
  return { world, setting: new TabSetting(world, seat) };
}

class TabSetting implements Setting {
  constructor(readonly world: World, readonly seat: Seat) {}

  async enter(game: Game): Promise<void> {
    const { world, seat } = this;
    game.place = seat.place;
    byID("offline").onclick = () => seat.order(seat.own?.offline ? "online" : "offline");
    byID("stop").onclick = () => seat.order("stop", game.authority);

    const { map } = await world.call("room.enter", { room: "Island" });
    const beforeReload = sessionStorage.getItem(`map:${world.member}`) ?? map;
    if (beforeReload !== map) {
      await world.call("map.enter", { map: beforeReload });
    }
    world.on("map.changing", ({ map }) => sessionStorage.setItem(`map:${world.member}`, map));
    await game.roster.refresh();
  }

  update({ ready, authority, roster }: Game): { notice: string; rows: Row[] } {
    const { world, seat } = this;
    if (seat.ended) {
      world.close();
    }
    say("offline", seat.own?.offline ? "Come back online" : "Go offline");
    byID("offline").disabled = !ready;
    byID("stop").disabled = !ready || authority === "";
    if (seat.address && !seat.ended) {
      byID<HTMLAnchorElement>("inspector").href = `${seat.address.http}/#token=${seat.address.token}&room=${world.room}`;
    } else {
      byID("inspector").removeAttribute("href");
    }

    const nodes = seat.nodes.map(({ member, name, host, stopped, offline }): Row => ({
      member, name, away: stopped || offline,
      whereabouts: stopped ? "stopped" : offline ? "offline" : host ? "has no player" : undefined,
      start: stopped ? () => seat.order("start", member) : undefined,
    }));
    const guests = roster.members.filter(({ online, guest_of }) => online && guest_of);
    return { notice: this.#notice(), rows: [...nodes, ...guests.map(({ member, name }) => ({ member, name: `${name || "A player"} (guest)` }))] };
  }

  #notice(): string {
    const { world, seat } = this;
    if (seat.ended) {
      return seat.ended;
    } else if (seat.own?.stopped) {
      return "Your node is stopped, and the others play on. Press Start beside your name.";
    } else if (world.state !== "open") {
      return "Reconnecting to your node…";
    }
    return seat.own?.offline ? "You are offline. Blocks merge when you come back, and gems wait up to 12 s." : "";
  }
}
