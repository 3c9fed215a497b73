// Whether the node is there, who it is, and whatever else belongs in the banner.
import { byId, chip, setChildren, setText } from "./dom.js";
import type { Session } from "./session.js";
import { plain } from "./text.js";

/** After this many milliseconds without an answer, what is on the screen is called stale. */
const silenceTimeout = 4000;

export class Status {
  #open = true;
  #notice = "";

  constructor(readonly session: Session) {
    session.world.on("connection", ({ state }) => {
      this.#open = state === "open";
      this.#draw();
    });
    session.on(["room", "views"], () => this.#draw());
    setInterval(() => this.#draw(), 1000);
  }

  /** Shows a sentence until the next one. */
  notice(text: string): void {
    this.#notice = text;
    this.#draw();
  }

  #draw(): void {
    const { heard, problem, role, roster, world } = this.session;
    let [state, banner] = ["Live", this.#notice || plain(problem ?? "", 400)];
    if (!this.#open) {
      [state, banner] = ["Away", "The node is away, so this is how things last stood. Trying again… If it has restarted, run worldnode inspect again."];
    } else if (!document.hidden && performance.now() - heard > silenceTimeout) {
      state = "Waiting";
    } else if (role === "banned") {
      banner ||= "This node is banned from the room. This is the copy that it had.";
    }
    setText(byId("connection"), state);
    setText(byId("banner"), banner);
    byId("connection").classList.toggle("live", state === "Live");
    byId("app").classList.toggle("away", state === "Away");
    byId("banner").hidden = !banner;
    setChildren(byId("self"), role && roster.has(world.member) ? [roster.label(world.member), chip(role)] : []);
  }
}
