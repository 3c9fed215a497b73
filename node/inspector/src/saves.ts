// The dialogs that make, list, load and delete this node's saves. They act on the room that they were opened in.
import { WorldError, type Result, type Save } from "./client.js";
import { checkbox, Dialog, menu } from "./dialog.js";
import { byId, chip, firstOf, make, replaceKeepingFocus, rowButton, titled } from "./dom.js";
import type { Place } from "./place.js";
import type { Session } from "./session.js";
import { count, counted, dated, percent, plain, size } from "./text.js";

const mostListed = 200;

export function showSaves(session: Session, place: Place): void {
  byId("saves").onclick = () => new Saves(session, place);
  session.on(["room", "place"], () => (byId("saves").hidden = !session.role));
}

class Saves {
  readonly #room: string;
  readonly #dialog = new Dialog(["Saves of this room"], "Save now", "primary");
  readonly #name = Object.assign(make("input"), { required: true, autocomplete: "off", spellcheck: false });
  readonly #partial = checkbox("Save even if some blobs or writes cannot be had");
  readonly #list = Object.assign(make("ol", "list"), { tabIndex: -1 });
  readonly #folder = make("p", "hint");

  constructor(readonly session: Session, readonly place: Place) {
    this.#room = session.room;
    session.pins++; // the role that decides what is offered is that of the view's room
    this.#dialog.onClose = () => session.pins--;
    this.#dialog.action = () => this.#create();
    this.#dialog.cancel.textContent = "Close";
    this.#partial[1].hidden = true;
    this.#dialog.show(make("label", "", "Name of a new save", this.#name), this.#partial[1], make("h3", "", "Saved on this node"), this.#list, this.#folder);
    this.#refresh();
  }

  #refresh(): void {
    void this.#dialog.attempt(async () => void (await this.#read()));
  }

  async #read(): Promise<Save[]> {
    const saves = await this.session.listAll("saves", async () => {
      const page = await this.session.world.call("save.list", { room: this.#room });
      this.#folder.textContent = `The files are in ${plain(page.dir, 400)}`;
      return page;
    });
    this.#list.dataset.empty = "There are no saves yet.";
    replaceKeepingFocus(this.#list, firstOf(saves, mostListed, (save) => make("li", "", ...describeSave(save,
      save.problem === undefined && rowButton("Load", plain(save.name), () => this.#askToLoad(save)),
      rowButton("Delete", plain(save.name), () => this.#askToDelete(save)),
    ))));
    return saves;
  }

  async #create(): Promise<void> {
    const name = this.#name.value.normalize();
    // The node replaces a save of the same name without asking, and refuses one that differs only in letter case.
    const taken = (await this.#read()).find((save) => save.name.normalize() === name);
    const write = async (dialog: Dialog) => {
      await this.#save(dialog, name);
      this.#name.value = "";
      this.#refresh();
    };
    if (!taken) {
      return write(this.#dialog);
    }
    const dialog = new Dialog(["Replace this save"], "Replace", "danger");
    dialog.action = async () => {
      await write(dialog);
      dialog.close();
    };
    dialog.onClose = () => this.#name.focus();
    dialog.show(make("div", "", ...describeSave(taken)), make("p", "", "That name is taken. Replacing this save cannot be undone. To keep it, cancel and give another name."));
  }

  async #save(dialog: Dialog, name: string): Promise<void> {
    const [partial, offer] = this.#partial;
    try {
      await this.#withProgress(dialog, this.session.world.call("save.create", { room: this.#room, name, partial: partial.checked, progress: true }));
    } catch (error) {
      offer.hidden &&= !(error instanceof WorldError && error.reason === "not_ready");
      throw error;
    }
  }

  #withProgress<T>(dialog: Dialog, call: Promise<T>): Promise<T> {
    const stop = this.session.world.on("save.progress", ({ stage, done, total }) =>
      dialog.report(`Working: ${plain(stage)}${total > 0 ? ` ${percent(done / total)}` : ""}… This cannot be cancelled now.`));
    return call.finally(stop);
  }

  #askToDelete(save: Save): void {
    const dialog = new Dialog(["Delete this save"], "Delete", "danger");
    dialog.action = async () => {
      await this.session.world.call("save.delete", { room: this.#room, name: save.name });
      dialog.close();
      this.#refresh();
    };
    dialog.show(make("div", "", ...describeSave(save)), make("p", "", "Its file is deleted, and this cannot be undone. The room does not change."));
  }

  #askToLoad(save: Save): void {
    const { session } = this;
    const mayRollBack = session.isAtLeast("admin");
    const how = menu({ ...(mayRollBack && { "Roll this room back": "back" }), "Make a new room from it": "new" }, "back");
    const [backUp, backUpLabel] = checkbox("Save the room as it is now first, so that this can be undone", true);
    const consequence = make("p");
    const dialog = new Dialog(["Load this save"], "", "danger");
    const explain = () => {
      const back = how.value === "back";
      backUpLabel.hidden = !back;
      consequence.className = back ? "warning" : "";
      consequence.textContent = back
        ? "Every map and the route table go back to this save, for every member. Keys that were made since are erased. Members, roles and invites stay as they are."
        : "This node will own the new room, with nobody else in it, and the inspector goes there. This room does not change.";
      Object.assign(dialog.confirm, back ? { textContent: "Roll back", className: "danger" } : { textContent: "Make room", className: "primary" });
    };
    const load = (as_new: boolean) => this.#withProgress(dialog, session.world.call("save.load", { room: this.#room, name: save.name, as_new, progress: true }));
    /** It is made once, so that trying again after a load that stopped halfway keeps the whole one. */
    let backup: string | undefined;

    how.onchange = explain;
    dialog.action = async () => {
      if (how.value === "new") {
        const report = await load(true);
        await this.place.choose(report.room);
        dialog.onClose = () => this.#dialog.close();
        return dialog.finish(make("p", "", "This is now the new room ", make("bdi", "", plain(report.name, 40)), `. ${summarise(report)}`));
      }
      if (backUp.checked && !backup) {
        const name = `before-load-${new Date().toISOString().replace(/[-:Z]/g, "").replace(/[T.]/g, "-")}`;
        await this.#save(dialog, name);
        backup = name;
        this.#refresh();
      }
      const report = await load(false);
      dialog.finish(make("p", "", `The room is rolled back. ${summarise(report)}`), make("p", "hint", backup ? `To undo this, load ${backup}.` : ""));
    };
    explain();
    dialog.show(
      make("div", "", ...describeSave(save)), make("label", "", "How", how),
      !mayRollBack && make("p", "hint", "Rolling this room back needs the role admin."), consequence, backUpLabel,
    );
  }
}

function describeSave({ name, time, size: bytes, keys, blobs, missing_blobs, scheduled, problem }: Save, ...actions: (HTMLElement | false)[]): HTMLElement[] {
  return [
    make("div", "line",
      titled(make("bdi", "code", plain(name)), plain(name)),
      scheduled && chip("automatic"),
      !!missing_blobs && chip(`lacks ${counted(missing_blobs, "blob")}`, "bad"),
      make("span", "actions end", ...actions),
    ),
    problem === undefined
      ? make("p", "hint", `${dated(time)} · ${counted(keys, "key")} · ${counted(blobs, "blob")} · ${size(bytes)}`)
      : make("p", "error", `It cannot be loaded: ${plain(problem, 400)}`),
  ];
}

function summarise({ written, erased, unchanged, hidden, missing_blobs, routes_changed }: Result<"save.load">): string {
  return [
    `${counted(written, "key")} written, ${count(erased)} erased and ${count(unchanged)} unchanged.`,
    routes_changed && "The route table is now the save's.",
    hidden > 0 && `${counted(hidden, "value")} that its route table hides stayed in the file.`,
    missing_blobs > 0 && `The save lacks ${counted(missing_blobs, "blob")}.`,
  ].filter(Boolean).join(" ");
}
