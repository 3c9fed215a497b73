// The dialogs that change a role, ban and unban. Each acts on the room that it was opened in, wherever the game goes meanwhile.
import type { Role } from "./client.js";
import { Dialog, menu } from "./dialog.js";
import { make } from "./dom.js";
import { rank, rolesBelow } from "./routes.js";
import type { Session } from "./session.js";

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

const rights: Partial<Record<Role, string>> = {
  "read-only": "It may read the room, and write only the realtime keys that need no role.",
  peer: "It may write the keys that the route table opens to peers, within the room's quota.",
  mod: "It may write other members' keys, and invite, ban and undo peers. It has no quota.",
  admin: "It may also manage mods, change the route table and the settings, and roll the room back.",
};

export function askForRole(session: Session, member: string): void {
  const { room, roster, world } = session;
  const was = roster.members.find((row) => row.member === member)?.role;
  const role = menu(rolesBelow(session.role), was ?? "peer");
  const meaning = make("p");
  const demotion = make("p", "warning", "A demotion revokes for good the invites that it made or came in by, if its new role could not have made them. Writes that this node has yet to receive from it may be set aside.");
  const dialog = new Dialog(["Change the role of", roster.label(member)], "Change role", "primary");
  const explain = () => {
    meaning.textContent = rights[role.value as Role] ?? "";
    demotion.hidden = rank(role.value) >= rank(was);
    dialog.confirm.className = demotion.hidden ? "primary" : "danger";
    dialog.confirm.disabled = role.value === was;
  };
  role.onchange = explain;
  dialog.action = async () => {
    await world.call("member.set_role", { room, member, role: role.value as Role });
    dialog.close();
    await session.refresh();
  };
  explain();
  dialog.show(make("code", "note", member), make("label", "", "Role", role), meaning, demotion);
}

export function askToBan(session: Session, member: string): void {
  ask(session, member, "Ban", "member.ban", "Its links close at once, and the invites that it made or came in by are revoked. What it has written stays, unless you undo that too.");
}

export function askToUnban(session: Session, member: string): void {
  ask(session, member, "Unban", "member.unban", "It may connect again, as a peer.");
}
