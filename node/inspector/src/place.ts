// Which room and map the inspector is in: the pickers, and following the game.
import { Dialog } from "./dialog.js";
import { byId, make, setChildren } from "./dom.js";
import type { Session } from "./session.js";
import type { Status } from "./status.js";
import { describe, plain } from "./text.js";

/** No map has an empty id, so that value is free for the choice that asks for one. */
const another = "";

export class Place {
  readonly #room = byId<HTMLSelectElement>("room");
  readonly #map = byId<HTMLSelectElement>("map");
  readonly #follow = byId<HTMLInputElement>("follow");
  /** The maps of this room that have been heard of. */
  #maps = { room: "", ids: new Set<string>() };
  #moving = 0;

  constructor(readonly session: Session, readonly status: Status) {
    this.#room.onchange = () => this.#choose(this.#room.value);
    this.#map.onchange = () => (this.#map.value === another ? this.#askForMap() : this.#choose(session.room, this.#map.value));
    this.#follow.onchange = () => this.#followGame();
    session.on(["views"], () => this.#followGame());
    session.on(["room", "place"], () => this.#draw());
  }

  /** Goes to the game, unless it is in another room than the one wanted. */
  async start(wanted?: string): Promise<void> {
    const games = this.session.views.filter((view) => view.game && view.room);
    const game = games.find((view) => !wanted || view.room === wanted);
    await this.#go(game?.room ?? wanted, game?.map);
    this.#follow.checked = game !== undefined || games.length === 0;
  }

  #followGame(): void {
    const game = this.session.views.find((view) => view.game && view.room && view.map);
    if (this.#follow.checked && game && !this.session.game && this.#moving === 0) {
      void this.#go(game.room, game.map);
    }
  }

  #choose(room: string, map?: string): void {
    this.#follow.checked = false;
    void this.#go(room, map);
  }

  async #go(room?: string, map?: string): Promise<void> {
    const { session } = this;
    this.#moving++;
    this.status.notice("");
    try {
      if (room !== session.room) {
        await session.world.call("room.enter", { room });
        sessionStorage.setItem("room", session.room);
      }
      if (map && map !== session.map) {
        await session.world.call("map.enter", { map });
      }
    } catch (error) {
      this.status.notice(`Could not go there: ${describe(error)}`);
    }
    this.#moving--;
    this.#draw();
  }

  #askForMap(): void {
    const id = Object.assign(make("input"), { required: true });
    const dialog = new Dialog(["Look at another map"], "Go", "primary");
    dialog.action = async () => {
      this.#follow.checked = false;
      await this.session.world.call("map.enter", { map: id.value });
      dialog.close();
    };
    this.#map.value = this.session.map;
    dialog.show(make("label", "", "The map's id", id));
  }

  #draw(): void {
    const { room, map, rooms, views, authorities, world, roster } = this.session;
    if (this.#maps.room !== room) {
      this.#maps = { room, ids: new Set(["default"]) };
    }
    const heard = [
      map,
      world.get("world:settings:current_map"),
      ...roster.members.map(({ member }) => world.get(`player:map:${member}`)),
      ...views.filter((view) => view.room === room).map((view) => view.map),
      ...this.session.inspection?.maps ?? [],
      ...authorities.map((office) => office.map),
    ];
    for (const id of heard) {
      if (typeof id === "string" && id && id.length <= 128 && (id === map || this.#maps.ids.size < 200)) {
        this.#maps.ids.add(id);
      }
    }
    setChildren(this.#room, rooms.map((row) => new Option(plain(row.name, 60), row.room)));
    setChildren(this.#map, [...[...this.#maps.ids].sort().map((id) => new Option(plain(id, 60), id)), new Option("Another…", another)]);
    this.#map.disabled = !room;
    for (const [picker, value] of [[this.#room, room], [this.#map, map || "default"]] as const) {
      if (this.#moving === 0 && picker.value !== value) {
        picker.value = value;
      }
    }
    const name = rooms.find((row) => row.room === room)?.name;
    document.title = `${name ? plain(name, 40) + " · " : ""}worldnode inspector`;
  }
}
