// The dialog that makes, lists and revokes invites. It acts on the room that it was opened in.
import type { Invite, Role } from "./client.js";
import { Dialog, menu } from "./dialog.js";
import { button, chip, copy, firstOf, make, replaceKeepingFocus, rowButton, titled } from "./dom.js";
import { rank, rolesBelow } from "./routes.js";
import type { Session } from "./session.js";
import { count, dated, plain } from "./text.js";

const mostListed = 200;

/** Ids all start alike. */
function shortId(id: string): string {
  return "…" + id.slice(-6);
}

export function askToInvite(session: Session): void {
  const { room, world, role: ownRole } = session;
  const role = menu(rolesBelow(ownRole), "peer");
  const ttl = menu({ "in an hour": 3600, "in a day": 86_400, "in 7 days": 604_800, never: 0 }, 604_800);
  const uses = menu({ "one person": 1, "five people": 5, "twenty people": 20, anyone: 0 }, 1);
  const list = Object.assign(make("ol", "list"), { tabIndex: -1 });
  const listing = [make("h3", "", "This room's invites"), list];
  const dialog = new Dialog(["Invite to this room"], "Make invite", "primary");

  const itemOf = (invite: Invite) => {
    const revocable = invite.state !== "revoked" && rank(invite.role) < rank(ownRole);
    const revoke = () => askToRevoke(session, room, invite, () => void refresh());
    return make("li", "", ...describeInvite(session, invite, revocable && rowButton("Revoke", `the invite ${shortId(invite.id)}`, revoke)));
  };
  const refresh = () => dialog.attempt(async () => {
    const invites = await session.listAll("invites", () => world.call("invite.list", { room }));
    invites.sort((a, b) => Number(b.state === "open") - Number(a.state === "open") || Date.parse(b.made) - Date.parse(a.made));
    list.dataset.empty = "None has been made yet.";
    replaceKeepingFocus(list, firstOf(invites, mostListed, itemOf));
  });

  dialog.action = async () => {
    const { invite, expires, advice = "" } = await world.call("invite.create", { room, role: role.value as Role, ttl_s: Number(ttl.value), uses: Number(uses.value) });
    const expiry = expires ? `expires on ${dated(expires)}` : "never expires";
    const text = Object.assign(make("textarea"), { value: invite, readOnly: true, ariaLabel: "The invite" });
    const copier = button("Copy", () => void copy(invite, copier), "primary");
    dialog.finish(make("p", "", "Whoever has this can join, with ", make("code", "", "worldnode join INVITE"), `. It ${expiry}, and is shown only now. ${advice}`), text, ...listing);
    dialog.cancel.after(copier);
    text.focus();
    text.select();
    void refresh();
  };
  dialog.cancel.textContent = "Close";
  dialog.show(make("div", "line", make("label", "", "Role", role), make("label", "", "Expires", ttl), make("label", "", "Admits", uses)), ...listing);
  void refresh();
}

function describeInvite({ roster }: Session, { id, by, role, state, made, expires, uses, used }: Invite, action: HTMLElement | false): HTMLElement[] {
  const expiry = expires ? `${state === "expired" ? "expired" : "expires"} ${dated(expires)}` : "no time limit";
  return [
    make("div", "line", titled(make("code", "", shortId(id)), plain(id)), chip(role), chip(state), roster.label(by), make("span", "actions end", action)),
    make("p", "hint", `Made ${dated(made)} · ${expiry} · ${count(used)}${uses > 0 ? ` of ${count(uses)}` : ""} used`),
  ];
}

function askToRevoke(session: Session, room: string, invite: Invite, revoked: () => void): void {
  const dialog = new Dialog(["Revoke this invite"], "Revoke", "danger");
  dialog.action = async () => {
    await session.world.call("invite.revoke", { room, id: invite.id });
    dialog.close();
    revoked();
  };
  dialog.show(make("div", "", ...describeInvite(session, invite, false)), make("p", "", "It will admit nobody, and this cannot be undone. Those who have joined with it stay members."));
}
