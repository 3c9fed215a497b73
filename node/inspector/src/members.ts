// The room's members, their links to this node, and what its role lets it do to them.
import type { Member, PeerLink } from "./client.js";
import { byId, chip, firstOf, make, replaceKeepingFocus, rowButton, setChildren, setText, titled } from "./dom.js";
import { budgetNotice, flowOf } from "./flow.js";
import { askToInvite } from "./invite.js";
import { askForRole, askToBan, askToUnban } from "./moderate.js";
import { rank } from "./routes.js";
import type { Session } from "./session.js";
import { storageOf } from "./storage.js";
import { count, milliseconds, plain } from "./text.js";
import { askToUndo } from "./undo.js";

const mostShown = 300;

export function showMembers(session: Session): void {
  const list = byId("members");
  // A row is made again only when more than its round trip, its storage and its flow change, so that its buttons keep the focus.
  let rows = new Map<string, HTMLElement>();

  byId("invite").onclick = () => askToInvite(session);
  session.on(["room", "inspection"], () => {
    const { members } = session.roster;
    const links = new Map(session.inspection?.links.map((link) => [link.member, link]));
    const online = members.filter((member) => member.online);
    const before = rows;
    rows = new Map();
    const items = firstOf([...online, ...members.filter((member) => !member.online)], mostShown, (member) => {
      const link = member.online ? links.get(member.member) : undefined;
      const look = JSON.stringify([member, session.roster.name(member.member), session.role, link?.relayed, link?.transport, link?.address]);
      const row = before.get(look) ?? rowOf(session, member, link);
      setText(row.querySelector(".rtt")!, link?.rtt_ms === undefined ? "" : milliseconds(link.rtt_ms));
      setChildren(row.querySelector(".storage")!, storageOf(session, member));
      setChildren(row.querySelector(".flow")!, link ? flowOf(link, session.roster) : []);
      rows.set(look, row);
      return row;
    });
    if (items.length !== list.children.length || items.some((item, i) => item !== list.children[i])) {
      replaceKeepingFocus(list, items);
    }
    setText(byId("member-count"), members.length > 0 ? `${count(online.length)} of ${count(members.length)} online` : "");
    const notice = budgetNotice([...links.values()]);
    setText(byId("budget"), notice);
    byId("budget").hidden = notice === "";
    byId("invite").hidden = !session.isAtLeast("mod") || session.atHome || members.length === 0;
  });
}

function rowOf(session: Session, { member, role, online, host, replaced_by }: Member, link?: PeerLink): HTMLElement {
  const self = member === session.world.member;
  const outranked = session.isAtLeast("mod") && rank(role) < rank(session.role);
  const action = (verb: string, ask: typeof askToBan) => rowButton(verb, session.roster.name(member), () => ask(session, member));
  return make("li", online ? "" : "offline",
    make("div", "line", session.roster.label(member), chip(replaced_by ? "retired" : role), host && chip("host"), make("span", "note end rtt")),
    make("div", "line",
      replaced_by === undefined && make("span", "note", self ? "this node" : online ? "online" : "offline"),
      replaced_by !== undefined && make("span", "note", "replaced with ", session.roster.label(replaced_by)),
      link && titled(chip(link.relayed ? "relayed" : "direct"), plain(`${link.transport} ${link.address}`)),
      outranked && make("span", "actions end", role !== "banned" && action("Role", askForRole), action("Undo", askToUndo), role === "banned" ? action("Unban", askToUnban) : action("Ban", askToBan)),
    ),
    make("div", "storage"),
    make("div", "flow"),
  );
}
