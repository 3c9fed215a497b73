// The dialog that undoes a member's writes. It acts on the room that it was opened in, wherever the game goes meanwhile.
import { WorldError, type Result, type Undone } from "./client.js";
import { Dialog, menu } from "./dialog.js";
import { chip, make, titled } from "./dom.js";
import type { Session } from "./session.js";
import { count, counted, plain } from "./text.js";
import { openable } from "./values.js";

const mostListed = 100;

type Report = Omit<Result<"member.undo">, "next">;

export function askToUndo(session: Session, member: string): void {
  const { room, roster } = session;
  const since = menu({ "10 minutes": 600, hour: 3600, "6 hours": 21_600, day: 86_400, week: 604_800 }, 3600);
  const [summary, changes] = [make("p"), make("ol", "list")];
  const dialog = new Dialog(["Undo the writes of", roster.label(member)], "Undo", "danger");
  /** The node's name for the preview that is on the screen. Confirming applies that, and counts no time again. */
  let plan: string | undefined;
  let previews = 0;

  const undo = (step: { dry_run: true } | { plan: string }, wanted: (change: Undone) => boolean) =>
    readReport(session, { room, member, since_s: Number(since.value), ...step }, wanted);
  const preview = async () => {
    const turn = ++previews;
    dialog.confirm.disabled = true;
    summary.textContent = "Working out what would change…";
    changes.replaceChildren();
    const report = await undo({ dry_run: true }, () => true);
    if (turn === previews) {
      const total = report.restored + report.skipped;
      plan = report.plan;
      summary.textContent = total > 0 ? `${counted(report.restored, "key")} would be put back${leftAlone(report)}. Nothing has changed yet.` : "There is nothing to undo in that time.";
      changes.append(...itemsOf(session, report.changes, total));
      dialog.confirm.disabled = report.restored === 0;
    }
  };
  since.onchange = () => void dialog.attempt(preview);
  dialog.action = async () => {
    try {
      const report = await undo({ plan: plan ?? "" }, (change) => change.skipped !== undefined);
      dialog.finish(make("p", "", `${counted(report.restored, "key")} put back${leftAlone(report)}.`), make("ol", "list", ...itemsOf(session, report.changes, report.skipped)));
    } catch (error) {
      if (!(error instanceof WorldError && error.reason === "not_found")) {
        throw error;
      }
      await preview();
      throw new Error("The node no longer had that preview, so nothing was changed. This is a new one.", { cause: error });
    }
  };
  dialog.show(make("code", "note", member), make("label", "", "All that this node received from it in the last", since), summary, changes);
  void dialog.attempt(preview);
}

/** Calls member.undo, and turns its pages until it has as many of the wanted changes as can be listed. */
function readReport(session: Session, params: { room: string; member: string; since_s: number }, wanted: (change: Undone) => boolean): Promise<Report> {
  return session.inTurn(async () => {
    const report = await session.world.call("member.undo", params);
    const changes = report.changes.filter(wanted);
    for (let { next } = report; next !== undefined && changes.length < mostListed; ) {
      const page = (await session.world.call("next_page", { next })) as { changes: Undone[]; next?: string };
      changes.push(...page.changes.filter(wanted));
      next = page.next;
    }
    return { ...report, changes: changes.slice(0, mostListed) };
  });
}

function leftAlone({ skipped }: Report): string {
  return skipped > 0 ? `, and ${count(skipped)} left alone` : "";
}

function itemsOf({ roster }: Session, changes: Undone[], total: number): HTMLElement[] {
  const side = (label: string, value: Undone["from"]) =>
    make("div", "revision", make("span", "note", label), value === undefined ? chip("no value", "") : openable(value));
  const items = changes.map(({ map, key, from, to, skipped }) =>
    make("li", "",
      make("div", "line", titled(make("bdi", "code", roster.spell(key)), plain(key, 512)), map !== "" && make("bdi", "note end", plain(map, 20))),
      ...(skipped ? [make("p", "error", `Left alone: ${plain(skipped, 300)}`)] : [side("from", from), side("to", to)]),
    ));
  return total > items.length ? [...items, make("li", "note", `and ${count(total - items.length)} more`)] : items;
}
