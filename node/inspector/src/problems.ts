// Writes that were refused, and keys that no route covers.
import { button, byId, chip, firstOf, make, setChildren, setText, titled } from "./dom.js";
import type { Session } from "./session.js";
import { Strays } from "./strays.js";
import { count, counted, moment, plain } from "./text.js";

const mostShown = 100;

export function showProblems(session: Session): void {
  const strays = new Strays(session);
  session.on(["inspection", "names"], () => {
    drawRefused(session);
    drawUnrouted(session, strays);
  });
}

/** The title has the whole key, so buttons that look the same do the same. */
function keyButton(session: Session, key: string, label: string): HTMLElement {
  return titled(button(make("bdi", "", label), () => session.select(key), "key"), plain(key, 1024));
}

function drawRefused(session: Session): void {
  const { roster } = session;
  const refused = session.inspection?.refused ?? [];
  setText(byId("refused-count"), refused.length >= mostShown ? `the latest ${mostShown}` : refused.length > 0 ? count(refused.length) : "");
  setChildren(byId("refused"), refused.map(({ time, map, key, writer, reason, message }) =>
    make("li", "",
      make("div", "line", chip(reason, "bad"), keyButton(session, key, roster.spell(key)), make("span", "end"), roster.label(writer), make("time", "", moment(time))),
      make("p", "why", plain(message, 400), map !== "" && make("bdi", "", ` (in the map ${plain(map, 20)})`)),
    )));
}

function drawUnrouted(session: Session, strays: Strays): void {
  const own = session.inspection?.unrouted ?? [];
  const told = new Set(own.map(({ segment }) => segment));
  const others = session.inspection ? strays.list().filter(({ segment }) => !told.has(segment)) : [];
  const all = [...own, ...others];
  setText(byId("unrouted-count"), all.length > 0 ? count(all.length) : "");
  setChildren(byId("unrouted"), firstOf(all, mostShown, (row) =>
    make("li", "",
      make("div", "line",
        keyButton(session, row.key, plain(row.segment) || "(empty)"),
        make("span", "note end", "writes" in row ? counted(row.writes, "write") : counted(row.keys, "key")),
      ),
      make("bdi", "note", session.roster.spell(row.key)),
    )));
}
