// The words around the picture: who is there, what is happening, and what to try.
import type { Game } from "./game.js";
import { colorOf } from "./roster.js";

/** A line in the list of who is there. */
export interface Row {
  member: string;
  name: string;
  away?: boolean;
  /** By default the map that it plays in. */
  whereabouts?: string;
  start?: () => void;
}

/** What differs between a tab, which has a node of its own, and a guest. */
export interface Setting {
  /** Enters the room, at the map that the player was in before a reload, and gives the game its place. */
  enter(game: Game): Promise<void>;
  /** Brings its own part of the page up to date, and returns what the panel should show. */
  update(game: Game): { notice: string; rows: Row[] };
}

const mostLines = 4;

export function byID<T extends HTMLElement = HTMLButtonElement>(id: string): T {
  return document.getElementById(id) as T;
}

function element(tag: string, text = "", className = ""): HTMLElement {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

export function say(id: string, text: string): void {
  if (byID(id).textContent !== text) {
    byID(id).textContent = text;
  }
}

/** The latest events. A member's name is looked up when it is shown, since it can arrive after the event. */
let lines: { text: string; member?: string }[] = [];

export function log(text: string, member?: string): void {
  lines = [...lines.filter((line) => line.text !== text || line.member !== member), { text, member }].slice(-mostLines);
}

const count = (n: number, noun: string) => `${n} ${noun}${n === 1 ? "" : "s"}`;

export class Panel {
  #rows = "";
  #log = "";

  constructor(readonly game: Game, readonly setting: Setting) {
    const { world, report } = game;
    byID("travel").onclick = () => void game.travel().catch(report);

    let [authority, simulator] = ["", ""];
    world.on("authority.changed", (now) => {
      if (now.map === world.map) {
        if (now.member && now.member !== authority) {
          log("is the authority", now.member);
        }
        if (now.simulator && now.simulator !== simulator) {
          log("runs the bots", now.simulator);
        }
        [authority, simulator] = [now.member, now.simulator];
      }
    });
    world.on("chunk.failed", ({ message }) => log(`Part of the map is missing: ${message}`));
    world.on("peer.joined", ({ member }) => log("is connected", member));
    world.on("peer.left", ({ member }) => log("is out of reach", member));
    world.on("change", ({ changes, snapshot }) => {
      for (const { key, erased, expired, writer } of snapshot ? [] : changes) {
        if (key.startsWith("world:drops:") && expired) {
          log("A gem has faded");
        } else if (key.startsWith("world:drops:") && erased) {
          log("picked up a gem", writer);
        }
      }
    });
  }

  update(): void {
    const { world, roster, pose, walkers, bots, terrain, loot, ready, authority, simulator, otherMap } = this.game;
    say("facts", pose ? [
      `${world.map} ${pose.position[0].toFixed(1)}, ${pose.position[2].toFixed(1)}`, count(walkers.length, "player"),
      count(bots.all.filter(({ placed }) => placed).length, "bot"), count(terrain.blocks.length, "block"), count(loot.drops.length, "drop"),
      count(terrain.chunks.size, "chunk"),
    ].join("  ·  ") : "");
    say("loot", pose ? `Team score ${loot.score}  ·  ${count(loot.inBag, "gem")} in your bag  ·  ${loot.inChest} in the chest` : "");
    const { notice, rows } = this.setting.update(this.game);
    say("notice", notice);
    say("travel", `Go to the ${otherMap}`);
    byID("travel").disabled = !ready;
    if (!document.title.startsWith(`${roster.ownName} ·`)) {
      document.title = `${roster.ownName} · worldnode`;
    }

    const events = lines.map(({ text, member }) => (member ? `${roster.nameOf(member)} ${text}` : text));
    if (events.join() !== this.#log) {
      this.#log = events.join();
      byID("log").replaceChildren(...events.map((text) => element("li", text)));
    }

    // A row that is replaced between press and release would lose the click.
    const shown = JSON.stringify([rows, authority, simulator, rows.map((row) => this.#whereabouts(row))]);
    if (shown !== this.#rows) {
      this.#rows = shown;
      byID("nodes").replaceChildren(...rows.map((row) => this.#row(row)));
    }
  }

  #whereabouts({ member, whereabouts }: Row): string {
    const { world } = this.game;
    const map = world.get(`player:map:${member}`);
    return whereabouts ?? (member === world.member ? "you" : typeof map === "string" ? map : "out of reach");
  }

  #row(row: Row): HTMLElement {
    const item = element("li", "", row.away ? "away" : "");
    const dot = element("i");
    dot.style.background = colorOf(row.name);
    item.append(dot, element("b", row.name), element("small", this.#whereabouts(row)));
    for (const office of ["authority", "simulator"] as const) {
      if (this.game[office] === row.member) {
        item.append(element("span", office, office));
      }
    }
    if (row.start) {
      item.append(Object.assign(element("button", "Start"), { onclick: row.start }));
    }
    return item;
  }
}
