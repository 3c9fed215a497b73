import type { Connection } from "./connection.js";
import { asWorldError } from "./error.js";
import type { Method, Params, Result } from "./protocol.js";
import type { Focus, Role } from "./shapes.js";

/** What a view has asked of its node, kept so that a new connection can ask for it again. */
export class Session {
  room = "";
  map = "";
  role: Role | "" = "";
  focus: Focus | undefined;
  realtimeFocus: Params<"realtime.focus"> | undefined;
  internet: boolean | undefined;

  /** The realtime keys that this client wrote last, as far as it knows. */
  readonly owned = new Map<string, Pick<Params<"set">, "value" | "read">>();

  /** The other members that are live in the room. */
  company = new Set<string>();

  /** The program's own watches, by ids that outlast a connection. */
  readonly watches = new Map<number, Params<"watch">>();
  #lastWatch = 0;

  /** By the node's id on this connection: the prefix of a mirror's watch, or the lasting id of the program's. */
  readonly watching = new Map<number, string | number>();

  addWatch(nodeID: number, params: Params<"watch">): number {
    this.watches.set(++this.#lastWatch, params);
    this.watching.set(nodeID, this.#lastWatch);
    return this.#lastWatch;
  }

  /** Forgets a watch, and returns the node's id for it. */
  removeWatch(id: number): number | undefined {
    const nodeID = [...this.watching].find(([, lasting]) => lasting === id)?.[0];
    this.watches.delete(id);
    this.watching.delete(nodeID ?? -1);
    return nodeID;
  }

  enterRoom(room: string): void {
    this.owned.clear();
    [this.room, this.map, this.role, this.focus, this.realtimeFocus] = [room, "", "", undefined, undefined];
  }

  /** Asks who is in the room already, since only those who come later are announced. */
  meet(connection: Connection): void {
    const company = (this.company = new Set());
    if (this.room !== "") {
      connection.send<Result<"room.status">>("room.status", { room: this.room }, (error, status) => {
        if (!error) {
          status.peers.forEach((member) => company.add(member));
        }
      });
    }
  }

  /**
   * Puts a new connection's view where the last one was, or in no room if that room has gone.
   * The watches come last, so that their one snapshot is of the right map and has the owned keys.
   * It returns once those snapshots have been received.
   */
  async restore(connection: Connection, member: string, prefixes: string[]): Promise<void> {
    const attempt = <M extends Method>(method: M, params: Params<M>) => connection.call(method, params).catch((thrown) => {
      if (connection.ended || asWorldError(thrown, "failed").reason === "not_ready") {
        throw thrown;
      }
    });
    const place = this.room === "" ? undefined : await attempt("room.enter", { room: this.room });
    if (!place) {
      this.enterRoom("");
    } else {
      this.role = place.role;
      if (this.map !== "" && this.map !== place.map) {
        await connection.call("map.enter", { map: this.map });
      }
      this.map ||= place.map;
    }

    if (this.owned.size > 0) {
      // A node that has restarted has yet to hear what the others wrote. A refusal leaves no more to learn.
      await connection.call("room.synced", { catch_up: true, expect: [...this.company] }).catch(() => {});
    }
    await Promise.all([...this.owned].map(async ([key, write]) => {
      const now = await attempt("get", { key });
      // A get is refused if the key has another member's private value.
      const taken = !now || (now.found && (now.writer !== member || now.channel !== "realtime"));
      if (taken || !(await attempt("set", { key, ...write }))) {
        this.owned.delete(key);
      }
    }));

    this.watching.clear();
    const watches = [...prefixes.map((prefix) => [prefix, { prefix }] as const), ...this.watches];
    await Promise.all(watches.map(([owner, params]) => new Promise<void>((resolve, reject) => {
      connection.send<{ watch: number }>("watch", params, (error, result) => {
        if (error) {
          return reject(error);
        }
        this.watching.set(result.watch, owner);
        resolve();
      });
    })));
    this.meet(connection);
    await connection.call("stream.status", {}); // it is answered after the notifications so far
  }
}
