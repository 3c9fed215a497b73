// The dialogs that ban, unban and undo. Each acts on the room that it was opened in, wherever the game goes meanwhile.
import type { Undone } from "./client.js";
import { Dialog, menu } from "./dialog.js";
import { chip, make, titled } from "./dom.js";
import type { Session } from "./session.js";
import { count, counted, plain } from "./text.js";
import { preview } from "./values.js";

const mostPreviewed = 100;

function ask(session: Session, member: string, verb: string, method: "member.ban" | "member.unban", consequence: string): void {
  const { room, roster, world } = session;
  const dialog = new Dialog([verb, roster.label(member)], verb, method === "member.ban" ? "danger" : "primary");
  dialog.action = async () => {
    await world.call(method, { room, member });
    dialog.close();
    await session.refresh();
  };
  // Names can be imitated, and ids cannot.
  dialog.show(make("code", "note", member), make("p", "", consequence));
}

export function askToBan(session: Session, member: string): void {
  ask(session, member, "Ban", "member.ban", "Its links close at once, and the invites that it made or came in by are revoked. What it has written stays, unless you undo that too.");
}

export function askToUnban(session: Session, member: string): void {
  ask(session, member, "Unban", "member.unban", "It may connect again, as a peer.");
}

export function askToUndo(session: Session, member: string): void {
  const { room, roster, world } = session;
  const since = menu({ "10 minutes": 600, hour: 3600, "6 hours": 21_600, day: 86_400, week: 604_800 }, 3600);
  const [summary, changes] = [make("p"), make("ol", "list")];
  const dialog = new Dialog(["Undo the writes of", roster.label(member)], "Undo", "danger");
  const undo = (since_s: string, dry_run: boolean) => session.inTurn(() => world.call("member.undo", { room, member, since_s: Number(since_s), dry_run }));
  const left = (skipped: number) => (skipped > 0 ? `, and ${count(skipped)} left alone` : "");

  const plan = async () => {
    const asked = since.value;
    dialog.confirm.disabled = true;
    summary.textContent = "Working out what would change…";
    changes.replaceChildren();
    const result = await undo(asked, true);
    if (asked !== since.value) {
      return;
    }
    const total = result.restored + result.skipped;
    const shown = result.changes.slice(0, mostPreviewed);
    summary.textContent = total > 0 ? `${counted(result.restored, "key")} would be put back${left(result.skipped)}. Nothing has changed yet.` : "There is nothing to undo in that time.";
    changes.append(...shown.map((change) => itemOf(session, change)));
    if (total > shown.length) {
      changes.append(make("li", "note", `and ${count(total - shown.length)} more`));
    }
    dialog.confirm.disabled = result.restored === 0;
  };
  since.onchange = () => void dialog.attempt(plan);
  dialog.action = async () => {
    const { restored, skipped } = await undo(since.value, false);
    dialog.finish(make("p", "", `${counted(restored, "key")} put back${left(skipped)}.`));
  };
  dialog.show(make("code", "note", member), make("label", "", "All that this node received from it in the last", since), summary, changes);
  void dialog.attempt(plan);
}

function itemOf({ roster }: Session, { map, key, from, to, skipped }: Undone): HTMLElement {
  const side = (value: Undone["from"]) => (value === undefined ? chip("no value", "") : make("bdi", "code", preview(value, 60)));
  return make("li", "",
    make("div", "line", titled(make("bdi", "code", roster.spell(key)), plain(key, 512)), map !== "" && make("bdi", "note end", plain(map, 20))),
    skipped ? make("p", "error", `Left alone: ${plain(skipped, 300)}`) : make("div", "line note", side(from), "→", side(to)),
  );
}
