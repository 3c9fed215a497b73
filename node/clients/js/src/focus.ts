import { fromCBOR } from "./decode.js";
import { toCBOR } from "./encode.js";
import { asWorldError } from "./error.js";
import type { Params } from "./protocol.js";
import type { Value } from "./value.js";
import type { View } from "./view.js";

/** Sends the realtime focus one request at a time. Of those that are set while one is unanswered, only the newest is sent. */
export class FocusSender {
  readonly #view: View;
  #waiting?: Params<"realtime.focus">;
  #unanswered = 0;

  constructor(view: View) {
    this.#view = view;
  }

  set(params: object): void {
    try {
      this.#waiting = fromCBOR(toCBOR(params as Value)) as Params<"realtime.focus">; // the caller may change its own
    } catch (thrown) {
      return this.#view.rejected("realtime.focus", params, asWorldError(thrown, "invalid"));
    }
    if (this.#unanswered === 0) {
      this.flush();
    }
  }

  /** Sends the one that is waiting, which must not be overtaken by a move or by another focus. */
  flush(): void {
    const params = this.#waiting;
    if (!params) {
      return;
    }
    this.#waiting = undefined;
    this.#unanswered++;
    this.#view.request("realtime.focus", params, (error) => {
      if (error?.reason === "disconnected") {
        this.#view.session.realtimeFocus = params;
      } else if (error && error.reason !== "closed") {
        this.#view.rejected("realtime.focus", params, error);
      }
      if (--this.#unanswered === 0) {
        this.flush();
      }
    });
  }
}
