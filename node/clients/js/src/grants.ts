import type { Notification } from "./protocol.js";
import type { Authority, Claim } from "./shapes.js";

/** What a node has handed to a view for as long as one connection lasts: leaders and claims. */
export class Grants {
  /** By map, with "" for the room. */
  readonly #leaders = new Map<string, Authority>();
  readonly #claims = new Map<string, Claim>();

  /** Takes note of a notification. */
  note({ method, params }: Notification): void {
    if (method === "room.changing" || method === "map.changing") {
      for (const grants of [this.#leaders, this.#claims]) {
        grants.forEach(({ map }, key) => (map !== "" || method === "room.changing") && grants.delete(key));
      }
    } else if (method === "authority.changed") {
      this.#leaders.set(params.map, params);
    } else if (method === "claim.changed" && params.holder === "") {
      this.#claims.delete(params.name);
    } else if (method === "claim.changed") {
      this.#claims.set(params.name, params);
    }
  }

  /**
   * Forgets everything, and returns the notifications that say so. Without them a game that was
   * the simulator would act as one as soon as it was back, before its node had caught up.
   */
  revoke(): Notification[] {
    const leaders = [...this.#leaders.values()].filter(({ member }) => member !== "");
    const revoked: Notification[] = [
      ...leaders.map((leader) => ({ method: "authority.changed" as const, params: { ...leader, member: "", simulator: "" } })),
      ...[...this.#claims.values()].map((claim) => ({ method: "claim.changed" as const, params: { ...claim, holder: "" } })),
    ];
    this.#leaders.clear();
    this.#claims.clear();
    return revoked;
  }
}
