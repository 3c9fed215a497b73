// The selected key's revisions.
import { equal, type Revision } from "./client.js";
import { byId, chip, make, replaceKeepingFocus, rowButton, titled } from "./dom.js";
import type { KeyActions } from "./edit/actions.js";
import { quietly, type Session } from "./session.js";
import { moment } from "./text.js";
import { openable, preview } from "./values.js";

const mostRevisions = 30;

/** A revision keeps the element of its value, which the user may have opened, when newer ones arrive. */
interface Row {
  revision: Revision;
  value: HTMLElement;
}

export class History {
  /** The selected key's, once they have been read. */
  #rows?: Row[];
  #more = false;
  #due = false;
  #reading = false;

  constructor(readonly session: Session, readonly actions: KeyActions) {
    actions.onChange = () => this.#draw();
    session.on(["select", "place"], () => {
      this.#rows = undefined;
      this.#draw();
      void this.#read();
    });
    session.on(["names"], () => this.#draw());
    session.world.on("change", ({ changes }) => {
      if (changes.some(({ key, channel }) => key === session.selected && channel !== "realtime")) {
        void this.#read();
      }
    });
  }

  /** However often it is called, one reading is under way at a time, and another follows the last call. */
  async #read(): Promise<void> {
    this.#due = true;
    if (this.#reading) {
      return;
    }
    for (this.#reading = true; this.#due; await new Promise((resolve) => setTimeout(resolve, 200))) {
      this.#due = false;
      await quietly(this.#readRevisions());
    }
    this.#reading = false;
  }

  async #readRevisions(): Promise<void> {
    const { selected: key, map, world } = this.session;
    if (!key) {
      return;
    }
    const revisions = await this.session.listAll("revisions", () => world.call("history", { key, limit: mostRevisions + 1 }));
    if (key === this.session.selected && map === this.session.map) {
      this.#rows = revisions.slice(0, mostRevisions).map((revision) => ({ revision, value: this.#takeValue(revision) }));
      this.#more = revisions.length > mostRevisions;
      this.#draw();
    }
  }

  #takeValue({ time, writer, erased, total, private: isPrivate, value = null }: Revision): HTMLElement {
    if (isPrivate) {
      return titled(chip("private"), "It is not sealed to this member");
    }
    if (total !== undefined) {
      return titled(chip(`added ${total < 0 ? "" : "+"}${total}`), "Its writer's running total, in one run of its node");
    }
    const isSame = ({ revision: old }: Row) => old.time === time && old.writer === writer && old.erased === erased && old.total === undefined && equal(old.value ?? null, value);
    const at = this.#rows?.findIndex(isSame) ?? -1;
    return at >= 0 ? this.#rows!.splice(at, 1)[0]!.value : erased ? chip("erased") : openable(value);
  }

  #draw(): void {
    const items = (this.#rows ?? []).map(({ revision, value }) =>
      make("li", "revision",
        titled(make("time", "", moment(revision.time)), "By its writer's clock"),
        this.session.roster.label(revision.writer),
        value,
        revision.expires !== undefined && titled(chip(`until ${moment(revision.expires)}`), "By the room's clock"),
        revision.set_aside ? chip("set aside", "bad end") : revision.current && chip("current", "current end"),
        this.actions.canPutBack(revision) && rowButton("Put back", `${preview(revision.value ?? null, 40)} of ${moment(revision.time)}`, () => this.actions.putBack(revision)),
      ));
    if (this.#rows && this.#more) {
      items.push(make("li", "", make("span", "note", "Older ones are in worldnode history KEY.")));
    } else if (this.#rows?.length === 0) {
      items.push(make("li", "", make("span", "note", "None. Only durable writes are kept.")));
    }
    replaceKeepingFocus(byId("history"), items);
  }
}
