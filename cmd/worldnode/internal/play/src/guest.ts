// Playing with no node, as a guest of the demo's host. The page comes from that host, and its link has the invite.
import { connect, type World } from "./client.js";
import type { Game } from "./game.js";
import type { Row, Setting } from "./panel.js";
import { places } from "./roster.js";

export async function joinAsGuest(): Promise<{ world: World; setting: Setting }> {
  addEventListener("hashchange", () => location.reload());
  const world = await connect({ host: location.origin, invite: location.hash.slice(1) });
  return { world, setting: new GuestSetting(world) };
}

class GuestSetting implements Setting {
  readonly #world: World;
  #farewell = "";

  constructor(world: World) {
    this.#world = world;
    // A phone stops a page that is out of sight, and the bots would stop with it if it were their simulator.
    const offer = () => world.state === "open" && world.notify("node.set_willing", { willing: !document.hidden });
    document.addEventListener("visibilitychange", offer);
    world.on("connection", ({ state, error }) => {
      this.#farewell = state === "closed" ? `You have left the game: ${error?.message}.` : "";
      offer();
    });
    offer();
  }

  /** The client takes a guest back to the map that it was in. */
  async enter(game: Game): Promise<void> {
    await this.#world.call("room.enter");
    await game.roster.refresh();
    await game.roster.nameGuest();
    game.place = game.roster.members.length % places;
  }

  update(game: Game): { notice: string; rows: Row[] } {
    const notice = this.#farewell || (this.#world.state === "open" ? "" : "The host is away. The game goes on when it is back.");
    const players = game.roster.members.filter(({ online, role }) => online && role !== "owner");
    return { notice, rows: players.map(({ member, name }) => ({ member, name })) };
  }
}
