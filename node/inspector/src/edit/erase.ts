// The dialog that erases a key.
import { Dialog } from "../dialog.js";
import { byId, make } from "../dom.js";
import { Guard, scopeOf, showHeld, showKey } from "./guard.js";
import { typeOf } from "./json.js";
import type { Held, KeyWriter } from "./write.js";

export function askToErase(writer: KeyWriter, key: string, held: Held): void {
  const { session } = writer;
  const dialog = new Dialog(["Erase this key"], "Erase", "danger");
  const guard = new Guard(dialog, writer, held);
  let wayBack = "You can put the value back for as long as the key's history has it.";
  if (held.writer === undefined) {
    wayBack = "Its value has gone already.";
  } else if (held.value === undefined) {
    wayBack = "This node cannot read the value, so you will not be able to put it back.";
  } else if (held.version === undefined) {
    wayBack = "A realtime value has no history, so this cannot be undone. A game that is still writing the key brings it back.";
  } else if (typeOf(held.value) === "an integer") {
    wayBack += " If it is a counter, note the value: the history has each writer's adds, and not their sum.";
  }
  dialog.action = async () => {
    await guard.write(key, { erase: true });
    byId("detail").focus(); // the button that had the focus goes with the value
  };
  dialog.show(showKey(session, key), showHeld(session, held), make("p", "", `It is erased ${scopeOf(session, key)}, on every node. ${wayBack}`), guard.element);
  dialog.cancel.focus();
}
