/** Why something failed: one of the protocol's reasons, or one of the last three, which are the client's own. */
export type Reason =
  | "unauthorized" | "protocol" | "invalid" | "forbidden" | "too_large" | "not_found" | "not_ready" | "no_room" | "unreachable"
  | "invite_expired" | "invite_spent" | "invite_revoked" | "banned" | "taken" | "conflict" | "out_of_range" | "disk_full"
  | "rate_limited" | "too_many"
  | "disconnected" | "closed" | "failed"
  | (string & {});

/** Every failure of the client or the node. The message is for a person; branch on `reason`. */
export class WorldError extends Error {
  override readonly name = "WorldError";

  constructor(readonly reason: Reason, message: string, options?: ErrorOptions) {
    super(message, options);
  }
}

/** Returns what was thrown as a WorldError, with this reason unless it has its own. */
export function asWorldError(thrown: unknown, reason: Reason): WorldError {
  if (thrown instanceof WorldError) {
    return thrown;
  }
  return new WorldError(reason, thrown instanceof Error ? thrown.message : String(thrown), { cause: thrown });
}

export function invalid(message: string): WorldError {
  return new WorldError("invalid", `invalid value: ${message}`);
}
