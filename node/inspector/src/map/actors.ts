// What moves on the map: players, from their player:pos: keys, and entities, from the inspector's focus.
import { equal, type Entity, type XYZ } from "../client.js";
import { isMapScoped, positionKey } from "../routes.js";
import type { Session } from "../session.js";
import { field, playerPositionOf, positionOf } from "./points.js";

const [playerPosition, playerMap] = ["player:pos:", "player:map:"];

export interface Actor {
  key: string;
  kind: "player" | Entity["tier"];
  position?: XYZ;
  /** The entity that carries it. */
  parent?: number;
}

export class Actors {
  /** By the rest of the key, which is usually a member's id. */
  readonly players = new Map<string, Actor>();
  /** The same for all that have a position, in whichever map. */
  readonly #positioned = new Set<string>();
  readonly entities = new Map<number, Actor>();
  readonly tiers = { active: 0, background: 0, saved: 0 };
  /** The node tells only of moves between chunks, so the position keys are followed here. */
  readonly #byPositionKey = new Map<string, Actor>();

  constructor(readonly session: Session, readonly changed: () => void) {
    const { world } = session;
    for (const event of ["entity.registered", "entity.updated", "entity.placed", "entity.unplaced", "entity.tier"] as const) {
      world.on(event, (entity) => this.#put(entity));
    }
    world.on("entity.destroyed", ({ entity }) => this.#drop(entity));
    world.on("change", ({ changes }) => changes.forEach(({ key }) => this.#moved(key)));
    session.on(["place", "routes", "views", "inspection"], () => this.#positioned.forEach((id) => this.#place(id)));
    session.on(["routes"], () => {
      this.#byPositionKey.clear();
      this.entities.forEach((actor) => this.#track(actor));
    });
  }

  /** Forgets what a focus brought. */
  unload(): void {
    [...this.entities.keys()].forEach((id) => this.#drop(id));
  }

  where(actor: Actor): XYZ | undefined {
    let carrier: Actor | undefined = actor;
    for (let depth = 0; carrier?.parent && depth < 32; depth++) {
      carrier = this.entities.get(carrier.parent);
    }
    return carrier?.position;
  }

  #put({ entity, key, tier, position, parent }: Omit<Entity, "value">): void {
    this.#drop(entity);
    const actor = { key, kind: tier, position: position?.map(Number) as XYZ | undefined, parent: Number(parent ?? 0) };
    this.entities.set(entity, actor);
    this.tiers[tier]++;
    this.#track(actor);
  }

  #track(actor: Actor): void {
    const key = positionKey(this.session.routes, actor.key);
    if (key !== undefined) {
      this.#byPositionKey.set(key, actor);
      this.#moved(key);
    }
  }

  #drop(id: number): void {
    const actor = this.entities.get(id);
    if (actor && actor.kind !== "player") {
      this.tiers[actor.kind]--;
      this.entities.delete(id);
      this.#byPositionKey.delete(positionKey(this.session.routes, actor.key) ?? "");
    }
    this.changed();
  }

  #moved(key: string): void {
    const { world } = this.session;
    const actor = this.#byPositionKey.get(key);
    if (actor) {
      const [live, own] = [world.get(key), world.get(actor.key)];
      const life = field(live, "incarnation");
      const counts = life === undefined || equal(life, field(own, "incarnation") ?? null);
      actor.position = (counts ? positionOf(live) : undefined) ?? positionOf(own);
      this.changed();
    }
    const prefix = [playerPosition, playerMap].find((prefix) => key.startsWith(prefix));
    if (prefix) {
      this.#place(key.slice(prefix.length));
    }
  }

  #place(id: string): void {
    const key = playerPosition + id;
    const entry = this.session.world.entry(key);
    const position = playerPositionOf(entry?.value);
    this.#positioned[position ? "add" : "delete"](id);
    if (entry && position && this.#isInThisMap(id, entry.writer)) {
      this.players.set(id, { key, kind: "player", position });
    } else {
      this.players.delete(id);
    }
    this.changed();
  }

  /** Positions are usually room-wide. A player is where its player:map: key says, or else where its member's game is, or else its writer's. */
  #isInThisMap(id: string, writer: string): boolean {
    const { session } = this;
    const said = session.world.get(playerMap + id);
    if (isMapScoped(session.routes, playerPosition + id)) {
      return true;
    } else if (typeof said === "string") {
      return said === session.map;
    }
    const member = id.split(":")[0]!;
    return session.isHere(session.roster.isOnline(member) ? member : writer);
  }
}
