import type { Member, World } from "./client.js";

const tabColors: Record<string, string> = { Amber: "#ffb43a", Coral: "#ff6b5e", Iris: "#9d86ff", Jade: "#2fd08c", Rose: "#ff8fcb", Teal: "#35cfe0" };
const guestColors: Record<string, string> = { Lime: "#c3e84a", Plum: "#d36be0", Sky: "#6fa8ff", Ruby: "#e8426e", Pearl: "#f4efe4", Rust: "#d07a3c" };
const colors = new Map(Object.entries({ ...tabColors, ...guestColors }));

/** How many tabs the demo seats. */
export const places = Object.keys(tabColors).length;

/** Returns the colour of a player, or of what it has built. "Lime 2" has Lime's. */
export function colorOf(name: string): string {
  return colors.get(name.split(" ")[0]!) ?? "#aab2c8";
}

/** The room's members, those who have left too. */
export class Roster {
  members: Member[] = [];
  readonly #world: World;
  #refreshed = 0;

  constructor(world: World) {
    this.#world = world;
    const refresh = () => void this.refresh().catch(() => {}); // it fails only while the node is away
    world.on("peer.joined", refresh);
    world.on("peer.left", refresh);
    world.on("connection", ({ state }) => state === "open" && refresh());
    // A name is announced by nothing, and can arrive after its member has.
    world.on("change", () => {
      if (performance.now() - this.#refreshed > 500 && this.members.some(({ online, role, name }) => online && role !== "owner" && !isPlayer(name))) {
        refresh();
      }
    });
  }

  get ownName(): string {
    return this.nameOf(this.#world.member);
  }

  nameOf(member: string): string {
    return this.members.find((row) => row.member === member)?.name || "A player";
  }

  async refresh(): Promise<void> {
    this.#refreshed = performance.now();
    this.members = (await this.#world.call("member.list")).members;
  }

  /** Gives a guest that has just been admitted the first name that no member has. */
  async nameGuest(): Promise<void> {
    if (isPlayer(this.ownName)) {
      return;
    }
    const names = Object.keys(guestColors);
    const nth = (n: number) => names[n % names.length]! + (n < names.length ? "" : ` ${Math.floor(n / names.length) + 1}`);
    let n = 0;
    while (this.members.some(({ name }) => name === nth(n))) {
      n++;
    }
    await this.#world.call("node.set_name", { name: nth(n) });
    await this.refresh();
  }
}

function isPlayer(name: string): boolean {
  return colors.has(name.split(" ")[0]!);
}
