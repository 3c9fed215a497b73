import { build, dig, freeCell, topBlock, touches } from "./blocks.js";
import { ahead, feet, type Pose, poseOf, slide } from "./body.js";
import { Bots } from "./bots.js";
import type { World, XYZ } from "./client.js";
import { Loot } from "./loot.js";
import { colorOf, Roster } from "./roster.js";
import { findSpawn } from "./spawn.js";
import { Terrain } from "./terrain.js";

const speed = 4.5;
const walkers = "world:walkers:";

/** One player's game. All that it shares with the others goes through its node, or a guest's through the host. */
export class Game {
  readonly roster: Roster;
  readonly terrain: Terrain;
  readonly bots: Bots;
  readonly loot: Loot;
  /** Undefined until the player has first arrived. */
  pose: Pose | undefined;
  /** Which share of the cells the player may arrive on. */
  place = 0;
  authority = "";
  simulator = "";

  /** The slides that are on their way, which a change of map waits for. */
  #step: Promise<unknown> | undefined;
  #stepped = 0;
  #travelling = true;

  constructor(readonly world: World, readonly report: (error: unknown) => void) {
    this.roster = new Roster(world);
    this.terrain = new Terrain(world);
    this.bots = new Bots(world);
    this.loot = new Loot(world);
    const forget = () => (this.authority = this.simulator = "");
    world.on("map.changing", forget);
    world.on("connection", forget);
    world.on("authority.changed", ({ map, member, simulator }) => {
      if (map === world.map) {
        [this.authority, this.simulator] = [member, simulator];
      }
    });
  }

  get ready(): boolean {
    return !this.#travelling && this.world.state === "open";
  }

  get otherMap(): string {
    return this.world.map === "cavern" ? "meadow" : "cavern";
  }

  /** The players in this map, this one too. */
  get walkers(): { member: string; pose: Pose }[] {
    return this.world.keys(walkers).flatMap((key) => {
      const pose = poseOf(this.world.get(key));
      return pose ? { member: key.slice(walkers.length), pose } : [];
    });
  }

  async travel(): Promise<void> {
    this.#travelling = true;
    try {
      await this.#step?.catch(() => {}); // tick reports it
      await this.world.call("map.enter", { map: this.otherMap });
      await this.arrive();
    } finally {
      this.#travelling = false;
    }
  }

  /** Walks along a heading, if there is one, and on the simulator moves the bots. It skips a turn while the last is unfinished. */
  async tick(now: number, heading: number | undefined): Promise<void> {
    if (this.#step || !this.ready) {
      return;
    }
    const seconds = Math.min((now - this.#stepped) / 1000, 0.15);
    const simulating = () => this.simulator === this.world.member;
    this.#stepped = now;
    this.loot.pickUp(this.pose!.position).catch(this.report); // the answer can take seconds, and the player walks on
    this.#step = Promise.all([heading !== undefined && this.#walk(seconds, heading), simulating() && this.bots.step(seconds, simulating)]);
    await this.#step.finally(() => (this.#step = undefined));
  }

  /** Returns where in a column a block would go, if one may. */
  site(x: number, z: number): XYZ | undefined {
    const clear = this.ready && this.terrain.isClear(x, z) && !this.walkers.some(({ pose }) => touches(pose.position, x, z));
    return clear ? freeCell(this.terrain, x, z) : undefined;
  }

  /** Builds on a column for a point, or puts a gem in the chest that is there. */
  build(x: number, z: number): void {
    const at = this.site(x, z);
    if (at) {
      build(this.world, at, colorOf(this.roster.ownName));
      this.loot.scorePoint();
    } else if (this.#hasChest(x, z)) {
      this.loot.stow();
    }
  }

  /** Removes a column's top block, which drops a gem, or takes a gem from the chest that is there. */
  remove(x: number, z: number): void {
    const at = this.ready && topBlock(this.terrain, x, z);
    if (at) {
      dig(this.world, at);
      this.loot.drop(at);
    } else if (this.#hasChest(x, z)) {
      this.loot.take();
    }
  }

  #hasChest(x: number, z: number): boolean {
    return this.ready && this.terrain.lookAt([x, 1, z]) === "chest";
  }

  /** Puts the player in the map that its view has entered. */
  async arrive(): Promise<void> {
    const others = this.walkers.filter(({ member }) => member !== this.world.member).map(({ pose }) => pose.position);
    this.#move({ position: await findSpawn(this.world, this.place, others), heading: Math.PI / 4 });
    void this.world.set(`player:map:${this.world.member}`, this.world.map);
    this.#travelling = false;
  }

  async #walk(seconds: number, heading: number): Promise<void> {
    const from = this.pose!.position;
    const to = ahead({ position: from, heading }, speed * seconds);
    const { position } = await this.world.call("collision.slide", slide(from, to));
    this.#move({ position: feet(position), heading });
  }

  #move(pose: Pose): void {
    this.pose = pose;
    void this.world.set(walkers + this.world.member, pose);
    this.world.notify("stream.focus", { position: pose.position, near: 1, far: 2, vertical: 0, payload: "json" });
  }
}
