import { type Address, Connection, type Reply, type SocketClass } from "./connection.js";
import { asWorldError, WorldError } from "./error.js";
import { Guest, type GuestOptions } from "./guest.js";
import { Blobs, Chunks, request } from "./http.js";
import type { Args, Method, Notification, Result } from "./protocol.js";
import { guestRetries, nodeRetries, type RetryPolicy } from "./retry.js";
import type { AddOptions, Cell, CellAt, Entry, Expect, Focus, Integer, Outgoing, Point, Role, SetOptions, Tile, Write } from "./shapes.js";
import type { Updater } from "./update.js";
import type { Value } from "./value.js";
import { type ConnectionState, type Events, View } from "./view.js";
import { writeMethods } from "./writes.js";

export interface Options {
  /** A tool says false, so that it is never the simulator and gets no messages. */
  game?: boolean;
  /** The prefixes of the keys to mirror: by default `[""]`, which is every key. */
  mirror?: readonly string[];
  /** With false, a lost connection closes the client. */
  reconnect?: boolean;
  /** Says where the node is now, before each attempt to reconnect. A node's port and token change when it restarts, unless it keeps its address. */
  locate?: () => Address | Promise<Address>;
  /** How long a node may take over the handshake, in milliseconds: 10,000 by default. A guest gives up a host that is silent for three times as long. */
  timeout?: number;
  /** The class to connect with, in place of the global one. */
  WebSocket?: SocketClass;
}

/** Connects to a running node, or to a host as its guest. The view starts in no room. */
export function connect(options: (Address | GuestOptions) & Options): Promise<World> {
  return World.open(options);
}

/** One view of a node: a room, a map, and a mirror of their keys. */
export class World {
  readonly blobs = new Blobs((...args) => this.fetch(...args));

  readonly #options: Options;
  readonly #view: View;
  readonly #guest: Guest | undefined;
  readonly #retries: RetryPolicy;
  #address: Address;
  #connection?: Connection;
  #state: ConnectionState = "reconnecting";
  /** Why calls fail, while the state is not "open". */
  #outage = new WorldError("disconnected", "the connection to the node is lost, and the client is reconnecting");
  #retry?: ReturnType<typeof setTimeout>;

  private constructor(options: Options, target: Address | Guest) {
    this.#options = { ...options };
    this.#guest = target instanceof Guest ? target : undefined;
    this.#retries = this.#guest ? guestRetries : nodeRetries;
    this.#address = target instanceof Guest ? target.address : { ...target };
    this.#view = new View(options.mirror ?? [""], () => (this.#state === "open" ? this.#connection! : this.#outage));
  }

  /** @internal */
  static async open(options: (Address | GuestOptions) & Options): Promise<World> {
    const world = new World(options, "api" in options ? options : await Guest.load(options));
    await world.#dial();
    return world;
  }

  get state(): ConnectionState { return this.#state; }
  /** The node's id in every room, or the guest's own. */
  get member(): string { return this.#view.member; }
  /** The room's id. Like `map` and `role`, it is "" in no room. */
  get room(): string { return this.#view.session.room; }
  get map(): string { return this.#view.session.map; }
  get role(): Role | "" { return this.#view.session.role; }
  /** How many keys the mirror has. */
  get size(): number { return this.#view.mirror.table.entries.size; }

  /** Returns the mirror's own copy of a value, which must not be changed. Nothing checks T: other members write what they like. */
  get<T = Value>(key: string): T | undefined {
    return this.entry(key)?.value as T | undefined;
  }

  has(key: string): boolean {
    return this.entry(key) !== undefined;
  }

  entry(key: string): Entry | undefined {
    return this.#view.mirror.table.entries.get(key);
  }

  /** Returns the mirror's keys that start with prefix, sorted. */
  keys(prefix = ""): string[] {
    return this.#view.mirror.table.keys(prefix);
  }

  /** Writes a key. The mirror has the value at once, and goes back if the node refuses it. */
  set(key: string, value: Value, { channel, read, ttl_s }: SetOptions = {}): Promise<Result<"set">> {
    return this.call("set", { key, value, channel, read, ttl_s });
  }

  erase(key: string): Promise<Result<"erase">> {
    return this.call("erase", { key });
  }

  /** Erases every key that starts with prefix, room-wide and in the map. It needs the right to erase any key that could lie there. */
  erasePrefix(prefix: string): Promise<Result<"erase_prefix">> {
    return this.call("erase_prefix", { prefix });
  }

  /** Adds to a counter, and returns its value. The mirror has the sum at once, unless there is a bound for the room's authority to check. */
  add(key: string, amount: Integer, { min, max, channel }: AddOptions = {}): Promise<Result<"add">> {
    return this.call("add", { key, amount, min, max, channel });
  }

  /** Writes durable keys as one commit: all or none. If it has a bound or expects versions, the mirror has it only when it is answered. */
  batch(writes: readonly Write[], { expect }: { expect?: readonly Expect[] } = {}): Promise<Result<"batch">> {
    return this.call("batch", { writes, expect });
  }

  /**
   * Reads keys, and makes the writes that `change` returns for them, unless one of the keys has changed
   * meanwhile: then it starts again. It returns whether it wrote anything. As with `get`, nothing checks T.
   */
  update<T = Value>(keys: readonly string[], change: Updater<T>): Promise<boolean> {
    if (typeof keys === "string") {
      return Promise.reject(new WorldError("invalid", "update takes an array of keys; put this one in brackets"));
    }
    return this.#view.updates.run(keys, change as Updater);
  }

  /** Builds or digs cells of the map: all or none. With no layer, each edit replaces whatever is in its cell. */
  setCells(cells: readonly Cell[], { layer }: { layer?: string } = {}): Promise<Result<"cells.set">> {
    return this.call("cells.set", { cells, layer });
  }

  /** Returns the tile in each cell, or null, after this client's earlier edits. With no layer, it is that of the last layer which has one. */
  async getCells(at: readonly CellAt[], { layer }: { layer?: string } = {}): Promise<(Tile | null)[]> {
    return (await this.call("cells.get", { at, layer })).tiles;
  }

  /**
   * Says which part of the world the game needs at the full rate. A realtime key whose value is a position further away then comes
   * twice a second, and when it comes to rest. It may be called every frame. Entering a map or a room drops the focus.
   */
  focusRealtime(position: Point, radius: number): void {
    this.notify("realtime.focus", { position, radius });
  }

  /** Has every realtime key come at its full rate again. */
  unfocusRealtime(): void {
    this.notify("realtime.focus");
  }

  /** Turns on or off all that helps friends in other homes to connect. While it is on, strangers can see the player's address. */
  async setInternet(on: boolean): Promise<void> {
    const { session } = this.#view;
    if (!on) {
      session.internet = false; // even if the node is away
    }
    await this.call("node.set_internet", { on });
    session.internet = on;
  }

  /**
   * Sends a message that the next one will replace, such as a player's input. It may be lost, late or out of order, and is
   * dropped while the node is away or is not taking more. A refusal comes as "write.rejected".
   */
  sendUnreliable(message: Omit<Outgoing, "timeout_s">): void {
    if (this.#state === "open" && !this.#connection!.congested) {
      try {
        this.#connection!.send("message.send", { ...message, reliable: false });
      } catch (thrown) {
        this.#view.rejected("message.send", {}, asWorldError(thrown, "invalid"));
      }
    }
  }

  /** An unreliable message has no count of deliveries. */
  call(method: "message.send", params: Outgoing & { reliable: false }): Promise<Record<string, never>>;
  /** Calls any method. A write need not be awaited if something listens to "write.rejected". */
  call<M extends Method>(method: M, ...[params]: Args<M>): Promise<Result<M>>;
  call<M extends Method>(method: M, ...[params]: Args<M>): Promise<Result<M>> {
    let resolve!: (result: Result<M>) => void;
    let reject!: (error: WorldError) => void;
    const promise = new Promise<Result<M>>((...settlers) => ([resolve, reject] = settlers));
    this.#request(method, params ?? {}, (error, result) => {
      if (!error) {
        return resolve(result as Result<M>);
      }
      if (writeMethods.has(method) && this.#view.events.heard("write.rejected")) {
        promise.catch(() => {});
      }
      reject(error);
    });
    return promise;
  }

  /** Calls a method without waiting for it. A failure comes as "write.rejected". */
  notify<M extends Method>(method: M, ...[params]: Args<M>): void {
    if (method === "realtime.focus") {
      return this.#view.focusSender.set(params ?? {});
    } else if (method === "stream.focus" && this.#state === "reconnecting") {
      this.#view.session.focus = params as Focus;
      return;
    }
    // The request has an id all the same, since the mirror and the session need to know how it ends.
    this.#request(method, params ?? {}, (error) => {
      if (error && !writeMethods.has(method)) {
        this.#view.rejected(method, params ?? {}, error);
      }
    });
  }

  /** Listens until the function that it returns is called. */
  on<E extends keyof Events>(event: E, listener: (params: Events[E]) => void): () => void {
    return this.#view.events.on(event, listener);
  }

  /** Makes an HTTP request to a path below the view's room. A refusal is a WorldError. */
  async fetch(method: string, path: string, init?: RequestInit): Promise<Response> {
    if (this.#state !== "open") {
      throw this.#outage;
    } else if (this.room === "") {
      throw new WorldError("no_room", "the view is in no room; call room.enter first");
    }
    return request(this.#address, this.room, method, path, init);
  }

  chunks(map = this.map): Chunks {
    return new Chunks((...args) => this.fetch(...args), map);
  }

  /** Ends the view for good. The mirror keeps what it had. */
  close(): void {
    this.#close();
  }

  /** Sends a request. A guest's room is entered at the map in which its last run ended. */
  #request(method: Method, params: object, reply: Reply<unknown>): void {
    const [guest, view] = [this.#guest, this.#view];
    if (!guest || (method !== "room.enter" && method !== "map.enter")) {
      view.request(method, params, reply);
    } else if (method === "room.enter" && view.session.room === "" && guest.map !== undefined) {
      // Both go at once, so that no later call lands in the map between.
      let entered: Parameters<Reply<object>>;
      view.request(method, params, (error, place) => (entered = [error, place as object]));
      view.request("map.enter", { map: guest.map }, (error, moved) => {
        reply(entered[0] ?? (error?.reason === "invalid" ? undefined : error), { ...entered[1], ...(moved as object) });
      });
    } else {
      view.request(method, params, (error, result) => {
        if (!error) {
          guest.rememberMap(method === "map.enter" ? view.session.map : undefined);
        }
        reply(error, result);
      });
    }
  }

  #close(error?: WorldError): void {
    if (this.#state !== "closed") {
      this.#state = "closed";
      this.#outage = new WorldError("closed", error ? `the client has closed: ${error.message}` : "the client has been closed", { cause: error });
      clearTimeout(this.#retry);
      this.#connection?.end(this.#outage);
      this.#view.events.emit("connection", error ? { state: "closed", error } : { state: "closed" });
    }
  }

  /** Connects and restores the session. Listeners hear nothing of the steps on the way, and the client is open only once its mirror is fresh. */
  async #dial(): Promise<void> {
    const { game = true, timeout = 10_000, WebSocket = globalThis.WebSocket } = this.#options;
    if (!WebSocket) {
      throw new WorldError("invalid", 'there is no global WebSocket here; import "worldnode/node", or pass the option WebSocket');
    }
    const view = this.#view;
    const { room } = view.session;
    const connection = (this.#connection = new Connection(this.#address, WebSocket));
    const early: Notification[] = [];
    connection.onNotification = (notification) => early.push(notification);
    try {
      const welcome = await connection.hello(this.#guest?.proof ?? { token: this.#address.token }, game, timeout);
      view.member = welcome.member;
      if (this.#guest && !connection.ended) {
        connection.watchLine(timeout);
      }
      await this.#guest?.welcomed(welcome);
      this.#address = this.#guest?.address ?? this.#address;
      await view.session.restore(connection, view.member, view.mirror.prefixes);
      if (connection.ended) {
        throw connection.ended;
      }
    } catch (thrown) {
      connection.end(asWorldError(thrown, "failed"));
      throw thrown;
    }
    connection.onNotification = (notification) => view.receive(connection, notification);
    connection.onEnd = (error) => this.#lost(error);

    const release = view.events.hold();
    this.#state = "open";
    view.events.emit("connection", { state: "open" });
    view.mirror.expectSnapshots();
    if (room !== view.session.room) {
      view.receive(connection, { method: "room.changing", params: { room: "" } });
    }
    // The view entered its room before it had watches, so messages, claims and leaders came ahead of the keys that led to them.
    const isState = ({ method }: Notification) => method.startsWith("state.");
    const others = early.filter((notification) => !isState(notification) && this.#concerns(notification));
    [...early.filter(isState), ...others].forEach(connection.onNotification);
    if (view.session.internet !== undefined) {
      this.notify("node.set_internet", { on: view.session.internet });
    }
    if (view.session.focus) {
      this.notify("stream.focus", view.session.focus);
    }
    if (view.session.realtimeFocus?.position) {
      this.notify("realtime.focus", view.session.realtimeFocus);
    }
    release();
  }

  /** Reports whether a notification from the way back is about the place that the view has come back to. */
  #concerns({ method, params }: Notification): boolean {
    if (method === "authority.changed" || method === "claim.changed" || method === "message") {
      return params.map === "" || params.map === this.map;
    }
    return method === "room.changing" ? params.room === "" : method !== "map.changing";
  }

  #lost(error: WorldError): void {
    if (this.#options.reconnect === false || this.#retries.isFinal(error, true)) {
      this.#close(error);
    } else if (this.#state === "open") {
      this.#state = "reconnecting";
      this.#retry = setTimeout(() => void this.#reconnect(1), this.#retries.pause(0));
      const release = this.#view.events.hold();
      this.#view.events.emit("connection", { state: "reconnecting", error });
      this.#view.disconnected();
      release();
    }
  }

  async #reconnect(attempt: number): Promise<void> {
    const locate = async () => this.#options.locate?.() ?? this.#address;
    try {
      this.#address = await locate();
      if (this.#state === "reconnecting") {
        await this.#dial();
      }
    } catch (thrown) {
      const error = asWorldError(thrown, "disconnected");
      // A node that restarts on one port can be reached just before its new token can be read.
      const stale = error.reason === "unauthorized" && (await locate().then(({ token }) => token !== this.#address.token, () => true));
      if (this.#retries.isFinal(error, false) && !stale) {
        this.#close(error);
      } else if (this.#state === "reconnecting") {
        this.#retry = setTimeout(() => void this.#reconnect(attempt + 1), this.#retries.pause(attempt));
      }
    }
  }
}
