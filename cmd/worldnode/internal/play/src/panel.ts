// The words around the picture: who is there, what is happening, and what to try.
import type { Game } from "./game.js";
import { colorOf, type NodeState } from "./seat.js";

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

  constructor(readonly game: Game) {
    const { world, seat, report } = game;
    byID("travel").onclick = () => void game.travel().catch(report);
    byID("offline").onclick = () => seat.order(seat.own?.offline ? "online" : "offline");
    byID("stop").onclick = () => seat.order("stop", game.authority);
    document.title = `${seat.own?.name} · worldnode`;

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
    const { world, seat, pose, walkers, bots, terrain, loot, ready, authority, simulator, otherMap } = this.game;
    say("facts", pose ? [
      `${world.map} ${pose.position[0].toFixed(1)}, ${pose.position[2].toFixed(1)}`, count(walkers.length, "player"),
      count(bots.all.filter(({ placed }) => placed).length, "bot"), count(terrain.blocks.length, "block"), count(loot.drops.length, "drop"),
      count(terrain.chunks.size, "chunk"),
    ].join("  ·  ") : "");
    say("loot", pose ? `Team score ${loot.score}  ·  ${count(loot.inBag, "gem")} in your bag  ·  ${loot.inChest} in the chest` : "");
    say("notice", this.#notice());
    say("travel", `Go to the ${otherMap}`);
    say("offline", seat.own?.offline ? "Come back online" : "Go offline");
    byID("travel").disabled = byID("offline").disabled = !ready;
    byID("stop").disabled = !ready || authority === "";

    const link = seat.address && !seat.ended ? `${seat.address.http}/#token=${seat.address.token}&room=${world.room}` : undefined;
    if (link) {
      byID<HTMLAnchorElement>("inspector").href = link;
    } else {
      byID("inspector").removeAttribute("href");
    }

    const events = lines.map(({ text, member }) => (member ? `${seat.nameOf(member)} ${text}` : text));
    if (events.join() !== this.#log) {
      this.#log = events.join();
      byID("log").replaceChildren(...events.map((text) => element("li", text)));
    }

    // A row that is replaced between press and release would lose the click.
    const rows = JSON.stringify([seat.nodes, authority, simulator, seat.nodes.map((node) => this.#whereabouts(node))]);
    if (rows !== this.#rows) {
      this.#rows = rows;
      byID("nodes").replaceChildren(...seat.nodes.map((node) => this.#row(node)));
    }
  }

  #notice(): string {
    const { world, seat } = this.game;
    if (seat.ended) {
      return seat.ended;
    } else if (seat.own?.stopped) {
      return "Your node is stopped, and the others play on. Press Start beside your name.";
    } else if (world.state !== "open") {
      return "Reconnecting to your node…";
    }
    return seat.own?.offline ? "You are offline. Blocks merge when you come back, and gems wait up to 12 s." : "";
  }

  #whereabouts({ member, host, stopped, offline }: NodeState): string {
    const map = this.game.world.get(`player:map:${member}`);
    const where = host ? "has no game" : typeof map === "string" ? map : "out of reach";
    return stopped ? "stopped" : offline ? "offline" : member === this.game.seat.you ? "you" : where;
  }

  #row(node: NodeState): HTMLElement {
    const row = element("li", "", node.stopped || node.offline ? "away" : "");
    const dot = element("i");
    dot.style.background = colorOf(node.name);
    row.append(dot, element("b", node.name), element("small", this.#whereabouts(node)));
    for (const office of ["authority", "simulator"] as const) {
      if (this.game[office] === node.member) {
        row.append(element("span", office, office));
      }
    }
    if (node.stopped) {
      row.append(Object.assign(element("button", "Start"), { onclick: () => this.game.seat.order("start", node.member) }));
    }
    return row;
  }
}
