import type { Connection, Reply } from "./connection.js";
import { fromCBOR } from "./decode.js";
import { Emitter } from "./emitter.js";
import { toCBOR } from "./encode.js";
import { asWorldError, WorldError } from "./error.js";
import { Grants } from "./grants.js";
import { Mirror } from "./mirror.js";
import type { Method, Notification, Notifications, Params, Result } from "./protocol.js";
import { Session } from "./session.js";
import type { Entry, Focus, Role, Write } from "./shapes.js";
import type { Value } from "./value.js";

export type ConnectionState = "open" | "reconnecting" | "closed";

/** What `on` can listen to: the node's notifications, and two events of the client's. */
export interface Events extends Notifications {
  /** The mirror has changed, by a whole snapshot, a whole commit, or a write of this client's or its rollback. */
  change: { changes: Entry[]; snapshot: boolean };
  connection: { state: ConnectionState; error?: WorldError };
}

export const writeMethods = new Set<Method>(["set", "erase", "batch", "promote", "demote"]);

/** Keeps the mirror and the session in step with the requests that go out and the notifications that come in. */
export class View {
  readonly events = new Emitter<Events>();
  readonly session = new Session();
  readonly mirror: Mirror;
  readonly #grants = new Grants();
  member = "";

  constructor(prefixes: readonly string[]) {
    this.mirror = new Mirror(prefixes);
  }

  /** Sends a request, or refuses it if there is an error in place of a connection. It replies exactly once. */
  request(connection: Connection | WorldError, method: Method, given: object, reply: Reply<unknown>): void {
    const release = this.events.hold(); // a listener's own writes must go out after this one
    let params = given;
    let proposed: Entry[] = [];
    const answer: Reply<unknown> = (error, result) => {
      const release = this.events.hold();
      this.tell(this.mirror.settle(proposed));
      if (error && writeMethods.has(method)) {
        this.rejected(method, params, error);
      }
      reply(error, error ? undefined : this.#accepted(method, params, result));
      release();
    };
    try {
      if (connection instanceof WorldError) {
        throw connection;
      }
      params = this.#prepare(method, given);
      const writes = this.#entries(method, params);
      connection.send(method, params, answer);
      this.tell(this.mirror.propose((proposed = writes)));
    } catch (thrown) {
      answer(asWorldError(thrown, "invalid"), undefined);
    } finally {
      release();
    }
  }

  rejected(method: Method, params: object, { reason, message }: WorldError): void {
    const { key, writes } = params as { key?: string; writes?: Write[] };
    this.events.emit("write.rejected", { key: key ?? writes?.[0]?.key ?? "", reason, message, method });
  }

  tell(changes: Entry[], snapshot = false): void {
    if (snapshot || changes.length > 0) {
      this.events.emit("change", { changes, snapshot });
    }
  }

  /** Tells the program that the leaders and claims which it knew of ended with its connection. */
  disconnected(): void {
    this.#grants.revoke().forEach(({ method, params }) => this.events.emit(method, params));
  }

  receive(connection: Connection, notification: Notification): void {
    this.#grants.note(notification);
    const { method, params } = notification;
    const { session, mirror } = this;
    switch (method) {
      case "state.changed":
      case "state.loaded":
        return this.#watched(notification);
      case "room.changing":
        session.enterRoom(params.room);
        session.meet(connection);
        if (params.room === "") {
          const changes = mirror.clear();
          this.events.emit(method, params);
          return this.tell(changes, true);
        }
        break;
      case "map.changing":
        [session.map, session.focus] = [params.map, undefined];
        mirror.expectSnapshots();
        this.#dropScoped(connection);
        break;
      case "peer.joined":
        session.company.add(params.member);
        break;
      case "peer.left":
        session.company.delete(params.member);
        break;
      case "role.changed":
        session.role = params.member === this.member ? params.role : session.role;
        break;
    }
    this.events.emit(method, params);
  }

  #watched({ method, params }: Extract<Notification, { method: `state.${string}` }>): void {
    const owner = this.session.watching.get(params.watch);
    if (typeof owner === "number") {
      this.events.emit(method, { ...params, watch: owner });
    } else if (owner !== undefined && method === "state.changed") {
      for (const { key, writer, channel, erased } of this.session.owned.size > 0 ? params.changes : []) {
        if (erased || writer !== this.member || channel !== "realtime") {
          this.session.owned.delete(key);
        }
      }
      this.tell(this.mirror.changed(owner, params));
    } else if (owner !== undefined) {
      const changes = this.mirror.loaded(owner);
      this.tell(changes ?? [], changes !== undefined);
    }
  }

  /** Forgets the owned keys that stayed behind in the last map. */
  #dropScoped(connection: Connection): void {
    for (const key of this.session.owned.keys()) {
      connection.send<Result<"get">>("get", { key }, (error, now) => {
        if (!error && now.writer !== this.member) {
          this.session.owned.delete(key);
        }
      });
    }
  }

  /** Returns the parameters to send. Those that are kept are copied, since the caller may change its own. */
  #prepare(method: Method, params: object): object {
    if (method === "unwatch") {
      const watch = this.session.removeWatch((params as Params<"unwatch">).watch);
      if (watch === undefined) {
        throw new WorldError("not_found", "there is no such watch");
      }
      return { watch };
    }
    return ["set", "batch", "watch", "stream.focus"].includes(method) ? (fromCBOR(toCBOR(params as Value)) as object) : params;
  }

  /** Returns what a request writes to the mirror's keys. */
  #entries(method: Method, params: object): Entry[] {
    const writes = method === "batch" ? (params as Params<"batch">).writes : method === "set" || method === "erase" ? [params as Write] : [];
    return writes.filter(({ key }) => typeof key === "string" && this.mirror.covers(key)).flatMap((write) => {
      const entry = { key: write.key, channel: this.mirror.table.entries.get(write.key)?.channel ?? "", writer: this.member } as const;
      if (method === "erase" || ("erase" in write && write.erase)) {
        return { ...entry, value: null, erased: true };
      }
      return "value" in write ? { ...entry, value: write.value } : [];
    });
  }

  /** Notes what an accepted request has changed, and returns the result for its caller. */
  #accepted(method: Method, params: object, result: unknown): unknown {
    const { session } = this;
    const { key, value } = params as Params<"set">;
    const { channel, room, role, watch } = result as { channel?: string; room?: string; role?: Role; watch: number };
    const demoted = method === "demote" ? this.mirror.table.entries.get(key) : undefined;
    if (demoted || (method === "set" && channel === "realtime")) {
      session.owned.set(key, demoted ? demoted.value : value);
    } else if (writeMethods.has(method)) {
      session.owned.delete(key);
    } else if (method === "stream.focus" || method === "stream.stop") {
      session.focus = method === "stream.focus" ? (params as Focus) : undefined;
    } else if (method === "watch") {
      return { watch: session.addWatch(watch, params as Params<"watch">) };
    } else if (role && room === session.room) {
      session.role = role;
    }
    return result;
  }
}
