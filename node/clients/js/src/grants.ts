import { WorldError } from "./error.js";
import type { Notification } from "./protocol.js";
import type { Authority, Claim } from "./shapes.js";

/** What a node has handed to a view for as long as one connection lasts: offices, claims, and requests to answer. */
export class Grants {
  /** By map, with "" for the room. */
  readonly #offices = new Map<string, Authority>();
  readonly #claims = new Map<string, Claim>();

  // A node that restarts numbers its requests from 1 again. The ids that the program sees
  // go on rising, so that a late reply to an old request cannot answer a new one.
  #requestBase = 0;
  #lastRequest = 0;

  /** Takes note of a notification, and returns it as the program should see it. */
  note(notification: Notification): Notification {
    const { method, params } = notification;
    if (method === "room.changing" || method === "map.changing") {
      for (const grants of [this.#offices, this.#claims]) {
        grants.forEach(({ map }, key) => (map !== "" || method === "room.changing") && grants.delete(key));
      }
    } else if (method === "authority.changed") {
      this.#offices.set(params.map, params);
    } else if (method === "claim.changed" && params.holder === "") {
      this.#claims.delete(params.name);
    } else if (method === "claim.changed") {
      this.#claims.set(params.name, params);
    } else if (method === "message" && params.request !== undefined) {
      const request = this.#requestBase + params.request;
      this.#lastRequest = Math.max(this.#lastRequest, request);
      return { method, params: { ...params, request } };
    }
    return notification;
  }

  /** Returns the node's id for a request that the program was given. */
  nodeRequest(request: number): number {
    if (request <= this.#requestBase) {
      throw new WorldError("not_found", `no request ${request} is waiting on this connection to the node; its sender must ask again`);
    }
    return request - this.#requestBase;
  }

  /**
   * Forgets everything, and returns the notifications that say so. Without them a game that was
   * the simulator would act as one as soon as it was back, before its node had caught up.
   */
  revoke(): Notification[] {
    const offices = [...this.#offices.values()].filter(({ member }) => member !== "");
    const revoked: Notification[] = [
      ...offices.map((office) => ({ method: "authority.changed" as const, params: { ...office, member: "", simulator: "" } })),
      ...[...this.#claims.values()].map((claim) => ({ method: "claim.changed" as const, params: { ...claim, holder: "" } })),
    ];
    this.#offices.clear();
    this.#claims.clear();
    this.#requestBase = this.#lastRequest;
    return revoked;
  }
}
