// Which room and map the inspector is in: the pickers, and following the game.
import { Dialog } from "./dialog.js";
import { byId, make, setChildren } from "./dom.js";
import { namesakes, tagOf } from "./namesakes.js";
import type { Session } from "./session.js";
import type { Status } from "./status.js";
import { describe, plain } from "./text.js";

/** No map has an empty id, so that value is free for the choice that asks for one. */
const another = "";
const longestName = 40;

export class Place {
  readonly #room = byId<HTMLSelectElement>("room");
  readonly #map = byId<HTMLSelectElement>("map");
  readonly #follow = byId<HTMLInputElement>("follow");
  /** The maps of this room that have been heard of. */
  #maps = { room: "", ids: new Set<string>() };
  #moving = 0;
  /** The name of the room that the inspector was last in. */
  #roomName = "";

  constructor(readonly session: Session, readonly status: Status) {
    this.#room.onchange = () => void this.choose(this.#room.value);
    this.#map.onchange = () => (this.#map.value === another ? this.#askForMap() : void this.choose(session.room, this.#map.value));
    this.#follow.onchange = () => {
      this.#remember();
      this.#followGame();
    };
    session.on(["views"], () => this.#followGame());
    session.on(["room", "place"], () => this.#draw());
    session.world.on("room.changing", ({ room }) => {
      if (room === "") {
        session.views = []; // or it would follow a game back into that room
        void this.#goHome(`This node has left the room ${this.#roomName}.`);
      }
    });
  }

  /** Goes back to where the page was before a reload. A new page goes to the game, unless its link names another room. */
  async start(): Promise<void> {
    const [room, map, follow] = ["room", "map", "follow"].map((name) => sessionStorage.getItem(name) || undefined);
    const games = this.session.views.filter((view) => view.game && view.room);
    const game = follow === "false" ? undefined : (games.find((view) => view.room === room) ?? (room && !follow ? undefined : games[0]));
    this.#follow.checked = follow ? follow === "true" : game !== undefined || games.length === 0;
    const problem = await this.#go(game?.room ?? room, game?.map ?? map);
    if (!this.session.room) {
      await this.#goHome(problem);
    }
  }

  /** Selects a key, in its own map if it has one. */
  async showKey(key: string, map: string): Promise<void> {
    const { session } = this;
    if (map !== "" && map !== session.map) {
      await this.choose(session.room, map);
    }
    if (map === "" || map === session.map) {
      session.select(key);
      byId("detail").parentElement?.scrollIntoView({ block: "nearest" }); // on a narrow page it is far above
    }
  }

  #followGame(): void {
    const game = this.session.views.find((view) => view.game && view.room && view.map);
    if (this.#follow.checked && game && !this.session.game && this.#moving === 0 && this.session.pins === 0) {
      void this.#go(game.room, game.map);
    }
  }

  /** Goes somewhere, and stops following the game. */
  async choose(room: string, map?: string): Promise<void> {
    this.#follow.checked = false;
    await this.#go(room, map);
  }

  /** Home is always there, so the page never has nothing to show. */
  async #goHome(why: string): Promise<void> {
    this.status.notice((await this.#go("home")) || `${why} This is Home.`);
  }

  /** Shows and returns why it could not go there, or else "". */
  async #go(room?: string, map?: string): Promise<string> {
    const { session } = this;
    let problem = "";
    this.#moving++;
    this.status.notice("");
    try {
      if (room !== session.room) {
        if (room !== "home" && !session.rooms.some((row) => row.room === room)) {
          await session.refresh(); // for its name, which cannot be had once the node has left it
        }
        await session.world.call("room.enter", { room });
      }
      if (map && map !== session.map) {
        await session.world.call("map.enter", { map });
      }
    } catch (error) {
      problem = `Could not go there: ${describe(error)}.`;
      this.status.notice(problem);
    }
    this.#moving--;
    this.#remember();
    this.#draw();
    return problem;
  }

  #remember(): void {
    const { room, map } = this.session;
    Object.entries({ room, map, follow: String(this.#follow.checked) }).forEach(([name, value]) => sessionStorage.setItem(name, value));
  }

  #askForMap(): void {
    const id = Object.assign(make("input"), { required: true });
    const dialog = new Dialog(["Look at another map"], "Go", "primary");
    dialog.action = async () => {
      this.#moving++; // so that following does not take the view straight back
      await this.session.world.call("map.enter", { map: id.value }).finally(() => this.#moving--);
      await this.choose(this.session.room);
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
      ...this.session.inspection?.links.flatMap((link) => link.maps) ?? [],
      ...authorities.map((leader) => leader.map),
    ];
    for (const id of heard) {
      if (typeof id === "string" && id && id.length <= 128 && (id === map || this.#maps.ids.size < 200)) {
        this.#maps.ids.add(id);
      }
    }
    const alike = namesakes(rooms.map((row) => [row.room, row.name]), longestName);
    const names = new Map(rooms.map((row) => [row.room, plain(row.name, longestName) + (alike.has(row.room) ? " " + tagOf(row.room) : "")]));
    setChildren(this.#room, [...names].map(([id, name]) => new Option(name, id)));
    setChildren(this.#map, [...[...this.#maps.ids].sort().map((id) => new Option(plain(id, 60), id)), new Option("Another…", another)]);
    this.#map.disabled = !room;
    for (const [picker, value] of [[this.#room, room], [this.#map, map || "default"]] as const) {
      if (this.#moving === 0 && picker.value !== value) {
        picker.value = value;
      }
    }
    const name = names.get(room);
    this.#roomName = name ?? this.#roomName;
    document.title = `${name ? name + " · " : ""}worldnode inspector`;
  }
}
