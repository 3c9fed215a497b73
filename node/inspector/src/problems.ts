// Writes that were refused, and keys that no route covers.
import { button, byId, chip, firstOf, make, setChildren, setText, titled } from "./dom.js";
import type { Session } from "./session.js";
import { count, counted, moment, plain } from "./text.js";

const mostShown = 100;

export function showProblems(session: Session): void {
  const { roster } = session;
  const keyButton = (key: string, label: string) => titled(button(make("bdi", "", label), () => session.select(key), "key"), plain(key, 1024));
  let drawn = "";

  session.on(["inspection", "names"], () => {
    const { refused = [], unrouted = [] } = session.inspection ?? {};
    const look = JSON.stringify([refused, unrouted, roster.members]);
    if (look === drawn) {
      return;
    }
    drawn = look;
    setText(byId("refused-count"), refused.length >= mostShown ? `the latest ${mostShown}` : refused.length > 0 ? count(refused.length) : "");
    setChildren(byId("refused"), refused.map(({ time, map, key, writer, reason, message }) =>
      make("li", "",
        make("div", "line", chip(reason, "bad"), keyButton(key, roster.spell(key)), make("span", "end"), roster.label(writer), make("time", "", moment(time))),
        make("p", "why", plain(message, 400), map !== "" && make("bdi", "", ` (in ${plain(map, 30)})`)),
      )));

    setText(byId("unrouted-count"), unrouted.length > 0 ? count(unrouted.length) : "");
    setChildren(byId("unrouted"), firstOf(unrouted, mostShown, ({ segment, key, writes }) =>
      make("li", "",
        make("div", "line", keyButton(key, plain(segment) || "(empty)"), make("span", "note end", counted(writes, "write"))),
        make("bdi", "note", roster.spell(key)),
      )));
  });
}
