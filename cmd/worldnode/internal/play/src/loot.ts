// What players share and compete for: the team's score, the gems that removed blocks drop, and the chest.
import { distance, poseOf } from "./body.js";
import type { World, XYZ } from "./client.js";

const [score, chest, bags, drops] = ["team:score", "team:chest", "player:bag:", "world:drops:"];

/** How long a dropped gem lies, in seconds. */
const lifetime = 15;
/** How near a player must come to pick it up, in metres. */
const reach = 1;

export class Loot {
  readonly #world: World;
  /** The drop that this player has asked for, until the answer comes. */
  #asking: Promise<unknown> | undefined;

  constructor(world: World) {
    this.#world = world;
  }

  get score(): number { return this.#count(score); }
  get inChest(): number { return this.#count(chest); }
  get inBag(): number { return this.#count(this.#bag); }

  get drops(): { key: string; position: XYZ }[] {
    return this.#world.keys(drops).flatMap((key) => {
      const position = poseOf(this.#world.get(key))?.position;
      return position ? { key, position } : [];
    });
  }

  /** An add with no bound shows at once and needs nobody, so it counts offline too. */
  scorePoint(): void {
    void this.#world.add(score, 1);
  }

  /** Every node erases the drop by itself when its time is up. Its key names the cell, so a block that two players remove drops one gem. */
  drop([x, y, z]: XYZ): void {
    void this.#world.set(`${drops}${x}:${y}:${z}`, { position: [x + 0.5, y, z + 0.5] }, { ttl_s: lifetime });
  }

  /** Picks up a drop that is within reach. If two players reach it at once, one gets it. */
  async pickUp(position: XYZ): Promise<void> {
    const key = this.drops.find((drop) => distance(drop.position, position) < reach)?.key;
    if (key && !this.#asking) {
      this.#asking = this.#world.update([key], (now) => (now[key] ? [{ key, erase: true }, { key: this.#bag, add: 1 }] : []));
      await this.#asking.finally(() => (this.#asking = undefined));
    }
  }

  stow(): void {
    this.#move(this.#bag, chest);
  }

  take(): void {
    this.#move(chest, this.#bag);
  }

  /** The bound makes it a decision, so the last gem goes to one player. The others get write.rejected, as out_of_range. */
  #move(from: string, to: string): void {
    void this.#world.batch([{ key: from, add: -1, min: 0 }, { key: to, add: 1 }]);
  }

  get #bag(): string {
    return bags + this.#world.member;
  }

  /** Any member could have written anything there. */
  #count(key: string): number {
    const value = this.#world.get(key);
    return typeof value === "number" ? value : 0;
  }
}
