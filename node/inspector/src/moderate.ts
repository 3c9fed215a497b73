// The dialogs that ban and unban. Each acts on the room that it was opened in, wherever the game goes meanwhile.
import { Dialog } from "./dialog.js";
import { make } from "./dom.js";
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

export function askToBan(session: Session, member: string): void {
  ask(session, member, "Ban", "member.ban", "Its links close at once, and the invites that it made or came in by are revoked. What it has written stays, unless you undo that too.");
}

export function askToUnban(session: Session, member: string): void {
  ask(session, member, "Unban", "member.unban", "It may connect again, as a peer.");
}
