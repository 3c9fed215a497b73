// The dialog that makes an invite.
import type { Role } from "./client.js";
import { Dialog, menu } from "./dialog.js";
import { button, copy, make } from "./dom.js";
import { rank, roles } from "./routes.js";
import type { Session } from "./session.js";
import { dated } from "./text.js";

export function askToInvite(session: Session): void {
  const { room, world } = session;
  const role = menu(Object.fromEntries(roles.slice(0, rank(session.role)).map((name) => [name, name])), "peer");
  const ttl = menu({ "in an hour": 3600, "in a day": 86_400, "in 7 days": 604_800, never: 0 }, 604_800);
  const uses = menu({ "one person": 1, "five people": 5, "twenty people": 20, anyone: 0 }, 1);
  const dialog = new Dialog(["Invite to this room"], "Make invite", "primary");
  dialog.action = async () => {
    const { invite, expires } = await world.call("invite.create", { room, role: role.value as Role, ttl_s: Number(ttl.value), uses: Number(uses.value) });
    const expiry = expires ? `expires on ${dated(expires)}` : "never expires";
    const text = Object.assign(make("textarea"), { value: invite, readOnly: true, ariaLabel: "The invite" });
    const copier = button("Copy", () => void copy(invite, copier), "primary");
    dialog.finish(make("p", "", "Whoever has this can join, with ", make("code", "", "worldnode join INVITE"), `. It ${expiry}, and is shown only now.`), text);
    dialog.cancel.after(copier);
    text.focus();
    text.select();
  };
  dialog.show(make("div", "line", make("label", "", "Role", role), make("label", "", "Expires", ttl), make("label", "", "Admits", uses)));
}
