// The connection to the node, and what is learnt by asking it again and again. Panels listen here and draw.
import { WorldError, type Authority, type Claim, type Inspection, type Role, type RoomRow, type Routes, type View, type World } from "./client.js";
import { Roster } from "./roster.js";
import { rank } from "./routes.js";

/** Milliseconds between questions: about the views, whose focus moves, and about the rest. */
const [viewsEvery, roomEvery] = [250, 1000];

const noRoutes: Routes = { default_role: "peer", unrouted: "realtime", rows: [] };

/**
 * `place` is a move to another room or map, `room` any answer about the room, `names` a change to its members,
 * `inspection` a new reading of its links, and `select` the choice of a key.
 */
type Topic = "place" | "views" | "room" | "names" | "inspection" | "routes" | "select";

export class Session {
  readonly roster = new Roster();
  room = "";
  map = "";
  rooms: RoomRow[] = [];
  views: View[] = [];
  routes = noRoutes;
  authorities: Authority[] = [];
  claims: Claim[] = [];
  inspection?: Inspection;
  /** Why members turn this node away, if they do. */
  problem?: string;
  /** The one host that may decide, if the room's failover is "host". */
  failoverHost?: string;
  /** The bytes that each member stores, and the most that one below mod may, which is 0 for no limit. */
  storage = new Map<string, number>();
  quota = 0;
  /** How many open dialogs need the view to stay where it is. Until they close, it does not follow the game. */
  pins = 0;
  selected?: string;
  /** When the node last answered, by performance.now. */
  heard = performance.now();

  readonly #listeners = new Map<Topic, (() => void)[]>();
  #listing: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(readonly world: World) {
    world.on("room.changing", ({ room }) => {
      if (room !== this.room) {
        this.#forget(room);
      }
      void quietly(this.#readRoutes());
      void this.refresh();
    });
    world.on("map.changing", ({ map }) => {
      this.map = map;
      this.#tell("place");
    });
    world.on("authority.changed", (leader) => {
      this.authorities = [...this.authorities.filter(({ map }) => map !== leader.map), leader];
      this.#tell("room");
    });
    world.on("routes.changed", () => void quietly(this.#readRoutes()));
    world.on("connection", ({ state }) => {
      this.#closed = state === "closed";
      if (state === "open") {
        void quietly(this.#readRoutes());
      }
    });
  }

  on(topics: Topic[], listener: () => void): void {
    topics.forEach((topic) => this.#listeners.set(topic, [...(this.#listeners.get(topic) ?? []), listener]));
  }

  /** This node's role in the room. */
  get role(): string | undefined {
    return this.rooms.find((row) => row.room === this.room)?.role;
  }

  /** Reports whether this node has at least that role. The node is the judge: this only decides what is offered. */
  isAtLeast(role: Role): boolean {
    return rank(this.role) >= rank(role);
  }

  /** Home is private, so nobody can be invited to it. */
  get atHome(): boolean {
    return this.rooms.some((row) => row.room === this.room && row.home);
  }

  /** Whether the room's route table has come. Until then every key would seem to have no row. */
  get hasRoutes(): boolean {
    return this.routes !== noRoutes;
  }

  /** The view of a game that is in the same map, preferring one with a focus. */
  get game(): View | undefined {
    const here = this.views.filter((view) => view.game && view.room === this.room && view.map === this.map);
    return here.find((view) => view.focus) ?? here[0];
  }

  /** Reports whether a member is in the inspector's map: its game, or its tools if it has no game in the room. */
  isHere(member: string): boolean {
    if (member !== this.world.member) {
      return this.inspection?.links.some((link) => link.member === member && link.maps.includes(this.map)) ?? false;
    }
    const inRoom = this.views.filter((view) => view.room === this.room);
    // One of the tools here is the inspector itself.
    return inRoom.some((view) => view.game) ? this.game !== undefined : inRoom.filter((view) => view.map === this.map).length > 1;
  }

  select(key: string | undefined): void {
    this.selected = key;
    this.#tell("select");
  }

  /** Runs calls that page. They take turns, because a connection can continue only its latest listing. */
  inTurn<T>(calls: () => Promise<T>): Promise<T> {
    const result = this.#listing.then(calls);
    this.#listing = quietly(result);
    return result;
  }

  /** Returns every row of a listing, whose pages have them under `field`. */
  listAll<F extends string, Row>(field: F, first: () => Promise<Record<F, Row[]> & { next?: string }>): Promise<Row[]> {
    return this.inTurn(async () => {
      let page = await first();
      const rows = [...page[field]];
      while (page.next !== undefined) {
        page = (await this.world.call("next_page", { next: page.next })) as typeof page;
        rows.push(...page[field]);
      }
      return rows;
    });
  }

  /** Asks until the connection has closed for good. */
  async start(): Promise<void> {
    await quietly(this.#readViews());
    void this.#repeat(viewsEvery, () => this.#readViews());
    void this.#repeat(roomEvery, () => this.refresh());
    void this.#repeat(roomEvery, () => this.#inspect());
  }

  async refresh(): Promise<void> {
    await quietly(this.#readRoom());
    this.#tell("room");
  }

  async #repeat(every: number, read: () => Promise<void>): Promise<void> {
    while (!this.#closed) {
      await Promise.all([quietly(read()), new Promise((resolve) => setTimeout(resolve, every))]);
    }
  }

  async #readViews(): Promise<void> {
    this.views = (await this.world.call("inspect.views", {})).views;
    this.heard = performance.now();
    this.#tell("views");
  }

  async #readRoom(): Promise<void> {
    this.rooms = (await this.world.call("room.list", {})).rooms;
    const { room, world } = this;
    if (!room) {
      return;
    }
    const [{ members }, { member_quota: quota }, { problem, failover_host: failoverHost }, { authorities }, { claims }] = await Promise.all([
      world.call("member.list", {}),
      world.call("room.settings", {}),
      world.call("room.status", {}),
      this.inTurn(() => world.call("authority.list", {})),
      this.inTurn(() => world.call("claim.list", {})),
    ]);
    if (room === this.room) {
      Object.assign(this, { problem, failoverHost, authorities, claims, quota });
      this.storage = new Map(members.map(({ member, storage }) => [member, storage]));
      // Storage changes with every write, and must not count as a change of names, at which every key is spelt again.
      if (this.roster.replace(members.map((row) => ({ ...row, storage: undefined })))) {
        this.#tell("names");
      }
    }
  }

  async #inspect(): Promise<void> {
    const { room } = this;
    const inspection = room ? await this.world.call("inspect.room", { room }) : undefined;
    if (room === this.room) {
      this.inspection = inspection;
      this.#tell("inspection");
    }
  }

  async #readRoutes(): Promise<void> {
    this.routes = await this.world.call("room.routes", {});
    this.#tell("routes");
  }

  #forget(room: string): void {
    this.room = room;
    this.map = "";
    this.routes = noRoutes;
    this.authorities = [];
    this.claims = [];
    this.inspection = this.problem = undefined;
    this.roster.replace([]);
    this.select(undefined);
    this.#tell("place");
    this.#tell("inspection");
  }

  #tell(topic: Topic): void {
    this.#listeners.get(topic)?.forEach((listener) => listener());
  }
}

/** Is for calls that are made again soon anyway: they fail while the node is away, or the view is between rooms. */
export async function quietly(call: Promise<unknown>): Promise<void> {
  try {
    await call;
  } catch (error) {
    if (!(error instanceof WorldError)) {
      reportError(error);
    }
  }
}
