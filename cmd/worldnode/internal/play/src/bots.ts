import { ahead, distance, feet, type Pose, poseOf, slide } from "./body.js";
import type { Entity, World } from "./client.js";

const speed = 1.1;
/** How far a bot strays before it turns for home, in metres. */
const tether = 4;

export interface Bot { key: string; kind: string; placed: boolean; active: boolean; home: Pose }

/** The map's bots: entities that every tab draws, and that the simulator's tab moves while the host is away. */
export class Bots {
  readonly #world: World;
  readonly #bots = new Map<number, Bot>();

  constructor(world: World) {
    this.#world = world;
    world.on("entity.registered", ({ entity, key, value, placed, tier }) => {
      const home = poseOf(value);
      if (home) {
        const kind = String((value as { kind?: string }).kind);
        this.#bots.set(entity, { key: key.replace(":registry:", ":pos:"), kind, placed, active: tier === "active", home });
      }
    });
    const update = ({ entity, placed, tier }: Omit<Entity, "value">) => Object.assign(this.#bots.get(entity) ?? {}, { placed, active: tier === "active" });
    world.on("entity.placed", update);
    world.on("entity.unplaced", update);
    world.on("entity.tier", update);
    world.on("entity.destroyed", ({ entity }) => this.#bots.delete(entity));
    world.on("connection", ({ state }) => state === "open" && this.#bots.clear());
  }

  get all(): Bot[] {
    return [...this.#bots.values()];
  }

  pose(bot: Bot): Pose {
    return poseOf(this.#world.get(bot.key)) ?? bot.home;
  }

  /** Moves the active bots on from wherever they are, whichever tab put them there. */
  async step(seconds: number, stillSimulator: () => boolean): Promise<void> {
    const moves = this.all.filter(({ active }) => active).map((bot) => {
      const pose = this.pose(bot);
      const [[x, , z], [homeX, , homeZ]] = [pose.position, bot.home.position];
      const homeward = Math.sin(Math.atan2(homeZ - z, homeX - x) - pose.heading);
      pose.heading += seconds * (distance(pose.position, bot.home.position) > tether ? 3 * homeward : 12 * (Math.random() - 0.5));
      return { bot, pose, to: ahead(pose, speed * seconds) };
    });
    if (moves.length === 0) {
      return;
    }
    const queries = moves.map(({ pose, to }) => ({ kind: "slide" as const, ...slide(pose.position, to) }));
    const { results } = await this.#world.call("collision.query", { queries });
    moves.forEach(({ bot, pose }, i) => {
      const centre = results[i]?.position;
      if (centre && stillSimulator()) {
        const stuck = distance(centre, pose.position) < 0.6 * speed * seconds;
        void this.#world.set(bot.key, { position: feet(centre), heading: (pose.heading + (stuck ? 1 : 0)) % (2 * Math.PI) });
      }
    });
  }
}
