import type { WorldError } from "./error.js";

/** When a client that has lost its connection tries again. */
export interface RetryPolicy {
  /** Returns the milliseconds to wait, after this many attempts that have failed. */
  pause(failures: number): number;
  /** Whether another attempt would only be refused in the same way. `wasOpen` tells the loss of a connection from a refusal to make one. */
  isFinal(error: WorldError, wasOpen: boolean): boolean;
}

export const nodeRetries: RetryPolicy = {
  pause: (failures) => Math.min(50 * 2 ** failures, 2000),
  isFinal: ({ reason }, wasOpen) => !wasOpen && ["unauthorized", "protocol", "closed"].includes(reason),
};

const refusals = ["banned", "unauthorized", "forbidden", "not_found", "invalid", "protocol"];

/** The pauses have jitter, because all of a host's guests lose it at the same moment. */
export const guestRetries: RetryPolicy = {
  pause: (failures) => Math.min(500 * 2 ** failures, 5000) * (1 - Math.random() / 2),
  // A connection that has made way for the same guest's newer ones would, by coming back, push out the next.
  isFinal: ({ reason }, wasOpen) => (wasOpen ? ["banned", "too_many"] : refusals).includes(reason),
};
