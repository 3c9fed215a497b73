import type { Connection, Reply } from "./connection.js";
import { fromCBOR } from "./decode.js";
import { Emitter } from "./emitter.js";
import { toCBOR } from "./encode.js";
import { asWorldError, WorldError } from "./error.js";
import { FocusSender } from "./focus.js";
import { Grants } from "./grants.js";
import { Mirror } from "./mirror.js";
import type { Proposal } from "./overlay.js";
import type { Method, Notification, Notifications, Params, Result } from "./protocol.js";
import { Session } from "./session.js";
import type { Entry, Focus, Role, Write } from "./shapes.js";
import { Updates } from "./update.js";
import type { Value } from "./value.js";
import { erasedPrefix, isDecision, proposals, writeMethods } from "./writes.js";

export type ConnectionState = "open" | "reconnecting" | "closed";

/** What `on` can listen to: the node's notifications, and two events of the client's. */
export interface Events extends Notifications {
  /** The mirror has changed, by a whole snapshot, a whole commit, or a write of this client's or its rollback. */
  change: { changes: Entry[]; snapshot: boolean };
  connection: { state: ConnectionState; error?: WorldError };
}

const moveMethods = new Set<Method>(["room.create", "room.join", "room.enter", "room.leave", "map.enter", "save.load"]);
/** Besides decisions, the methods whose results are the effect of other members' writes. */
const effectMethods = new Set<Method>(["claim", "message.request"]);

/** Keeps the mirror and the session in step with the requests that go out and the notifications that come in. */
export class View {
  readonly events = new Emitter<Events>();
  readonly session = new Session();
  readonly mirror: Mirror;
  readonly #grants = new Grants();
  readonly updates = new Updates(this);
  readonly focusSender = new FocusSender(this);
  readonly #link: () => Connection | WorldError;
  /** For each of the mirror's checks that is on its way, oldest first, what is to be handed over once it is back. */
  readonly #held: (() => void)[][] = [];
  member = "";
  moves = 0;

  /** `link` returns the connection, or else the error with which to refuse a request. */
  constructor(prefixes: readonly string[], link: () => Connection | WorldError) {
    this.mirror = new Mirror(prefixes);
    this.#link = link;
  }

  /** Sends a request, and replies exactly once. A write that fails is reported as "write.rejected" too. */
  request(method: Method, params: object, reply: Reply<unknown>): void {
    this.#send(method, params, (error, result) => {
      if (error && writeMethods.has(method)) {
        this.rejected(method, params, error);
      }
      reply(error, result);
    });
  }

  /** Makes a request of the client's own, whose failure is no event. */
  ask<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    return new Promise((resolve, reject) => this.#send(method, params, (error, result) => (error ? reject(error) : resolve(result as Result<M>))));
  }

  #send(method: Method, given: object, reply: Reply<unknown>): void {
    const release = this.events.hold(); // a listener's own writes must go out after this one
    if (moveMethods.has(method) || method === "realtime.focus") {
      this.focusSender.flush();
    }
    const moves = this.moves;
    let params = given;
    let proposed: Proposal[] = [];
    let endTurn: (() => void) | undefined;
    const answer: Reply<unknown> = (error, result) => {
      const release = this.events.hold();
      this.tell(this.mirror.settle(proposed, !error ? "accepted" : ["disconnected", "closed"].includes(error.reason) ? "lost" : "refused"));
      // The news of a later move, which drops the focus, can come ahead of this answer.
      const dropped = (method === "realtime.focus" || method === "stream.focus") && this.moves !== moves;
      const accepted = error ? undefined : dropped ? result : this.#accepted(method, params, result);
      if (endTurn || effectMethods.has(method)) {
        this.#afterChanges(() => reply(error, accepted));
      } else {
        reply(error, accepted);
      }
      endTurn?.();
      release();
    };
    try {
      const connection = this.#link();
      if (connection instanceof WorldError) {
        throw connection;
      }
      params = this.#prepare(method, given);
      endTurn = isDecision(method, params) ? this.updates.takeTurn() : undefined;
      const writes = endTurn ? [] : proposals(method, params, this.member, this.mirror.table);
      connection.send(method, params, answer);
      this.moves += Number(moveMethods.has(method));
      proposed = writes.filter(({ key }) => typeof key === "string" && this.mirror.covers(key));
      this.tell(this.mirror.propose(proposed));
    } catch (thrown) {
      answer(asWorldError(thrown, "invalid"), undefined);
    } finally {
      release();
    }
  }

  rejected(method: Method, params: object, { reason, message }: WorldError): void {
    const { key, writes } = params as { key?: string; writes?: Write[] };
    this.events.emit("write.rejected", { key: key ?? writes?.[0]?.key ?? erasedPrefix(method, params), reason, message, method });
  }

  tell(changes: Entry[], snapshot = false): void {
    if (snapshot || changes.length > 0) {
      this.events.emit("change", { changes, snapshot });
    }
  }

  /** Tells the program that the leaders and claims which it knew of ended with its connection. */
  disconnected(): void {
    this.#handOver();
    this.#grants.revoke().forEach(({ method, params }) => this.events.emit(method, params));
  }

  receive(connection: Connection, notification: Notification): void {
    this.#grants.note(notification);
    const { method, params } = notification;
    const { session, mirror } = this;
    switch (method) {
      case "state.changed":
      case "state.loaded":
        this.#watched(notification);
        return this.#check(connection);
      case "room.changing":
        this.#handOver();
        session.enterRoom(params.room);
        session.meet(connection);
        if (params.room === "") {
          const changes = mirror.clear();
          this.events.emit(method, params);
          return this.tell(changes, true);
        }
        break;
      case "map.changing":
        this.#handOver();
        [session.map, session.focus, session.realtimeFocus] = [params.map, undefined, undefined];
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
    this.#afterChanges(() => this.events.emit(method, params));
  }

  /** Reads the keys whose changes the mirror cannot show yet. */
  #check(connection: Connection): void {
    for (const { key, answer } of connection.ended ? [] : this.mirror.takeChecks()) {
      const waiting: (() => void)[] = [];
      this.#held.push(waiting);
      connection.send<Result<"get">>("get", { key }, (error, now) => {
        const release = this.events.hold();
        if (!error) {
          this.tell(answer(now.found ? { key, value: now.value!, channel: now.channel!, writer: now.writer! } : undefined));
        }
        if (this.#held[0] === waiting) {
          this.#held.shift()!.forEach((deliver) => deliver());
        }
        release();
      });
    }
  }

  /** Hands something over once the mirror shows every change that came before it, since those may have led to it. */
  #afterChanges(deliver: () => void): void {
    if (this.#held.length > 0) {
      this.#held.at(-1)!.push(deliver);
    } else {
      deliver();
    }
  }

  /** Hands over all that is held, because the mirror is not going to show any more of this place. */
  #handOver(): void {
    this.#held.splice(0).flat().forEach((deliver) => deliver());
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
        if (error ? error.reason === "forbidden" : now.writer !== this.member) {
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
    return ["set", "erase_prefix", "add", "batch", "watch", "stream.focus", "realtime.focus"].includes(method) ? (fromCBOR(toCBOR(params as Value)) as object) : params;
  }

  /** Notes what an accepted request has changed, and returns the result for its caller. */
  #accepted(method: Method, params: object, result: unknown): unknown {
    const { session } = this;
    const { key, value, read } = params as Params<"set">;
    const { channel, room, role, watch } = result as { channel?: string; room?: string; role?: Role; watch: number };
    const demoted = method === "demote" ? this.mirror.table.entries.get(key) : undefined;
    if (demoted || (method === "set" && channel === "realtime")) {
      session.owned.set(key, { value: demoted ? demoted.value : value, read });
    } else if (method === "erase_prefix") {
      const prefix = erasedPrefix(method, params);
      [...session.owned.keys()].filter((owned) => owned.startsWith(prefix)).forEach((owned) => session.owned.delete(owned));
    } else if (writeMethods.has(method)) {
      session.owned.delete(key);
    } else if (method === "stream.focus" || method === "stream.stop") {
      session.focus = method === "stream.focus" ? (params as Focus) : undefined;
    } else if (method === "realtime.focus") {
      session.realtimeFocus = params as Params<"realtime.focus">;
    } else if (method === "watch") {
      return { watch: session.addWatch(watch, params as Params<"watch">) };
    } else if (role && room === session.room) {
      session.role = role;
    }
    return result;
  }
}
