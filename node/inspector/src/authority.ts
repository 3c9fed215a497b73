// Who decides in the room and in the map, and who holds each claim.
import { byId, chip, firstOf, make, setChildren, titled } from "./dom.js";
import type { Session } from "./session.js";
import { plain } from "./text.js";

const mostClaims = 100;

export function showAuthority(session: Session): void {
  const { roster } = session;
  const office = (title: string, map: string) => {
    const held = session.authorities.find((row) => row.map === map);
    const cells = [roster.label(held?.member ?? ""), roster.label(held?.simulator ?? ""), held ? String(held.term) : "–"];
    return make("tr", "", make("th", "", title), ...cells.map((cell) => make("td", "", cell)));
  };
  session.on(["room"], () => {
    setChildren(byId("offices"), session.room ? [office("Room", ""), office("Map", session.map)] : []);
    const failover = session.failoverHost === undefined
      ? [titled(chip("any"), "Whoever is the room's authority decides claims and conditional writes.")]
      : [titled(chip("host"), "Only this host decides claims and conditional writes. They fail while it is away."), roster.label(session.failoverHost)];
    setChildren(byId("failover"), session.room ? [make("span", "note", "Failover"), ...failover] : []);
    setChildren(byId("claims"), firstOf(session.claims, mostClaims, ({ map, name, holder }) => {
      const who = roster.label(holder);
      who.classList.add("end");
      return make("li", "line", titled(make("bdi", "code", roster.spell(name)), `${plain(name, 512)}\nin ${map ? "this map" : "the whole room"}`), who);
    }));
  });
}
