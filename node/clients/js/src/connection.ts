import { toCBOR } from "./encode.js";
import { asWorldError, WorldError } from "./error.js";
import { type Frame, readFrame } from "./frame.js";
import { type Method, type Notification, type Params, protocol, type Result } from "./protocol.js";
import type { Value } from "./value.js";

/** Where a node is, as its ready line and its status file say. */
export interface Address {
  api: string;
  token: string;
  /** By default the host and port of `api`. */
  http?: string;
}

/** The result of a hello. Only a host's has `guest`, which is the credential. */
export interface Welcome {
  member: string;
  guest?: string;
}

/** A WebSocket class: the standard one, or one like it. */
export type SocketClass = new (url: string) => unknown;

/** Gets a call's outcome, before any later frame is read. */
export type Reply<T> = (error: WorldError | undefined, result: T) => void;

/** A longer frame would end the connection. */
const [maxFrame, maxGuestFrame] = [16 << 20, 2 << 20];
/** A socket is congested once it has this many bytes that it has yet to send. */
const congestedAt = 128 << 10;

/** What a host means by the reasons with which it closes a guest's connection. */
const dismissals = new Map([
  ["banned", "this player has been banned from the room"],
  ["too_many", "this player has connected from too many other tabs or games; close one, and start this one again"],
  ["rate_limited", "the host has closed the connection, because this game kept sending more than it allows"],
]);

/** One WebSocket to a node. Once it has ended every call has been answered, and nothing more is reported. */
export class Connection {
  onNotification: (notification: Notification) => void = () => {};
  onEnd: (error: WorldError) => void = () => {};

  readonly #socket: WebSocket;
  readonly #replies = new Map<number, Reply<never>>();
  #greeted?: Reply<unknown>;
  #lastID = 0;
  #maxFrame = maxFrame;
  #ended?: WorldError;
  #heartbeat?: ReturnType<typeof setInterval>;
  #silentBeats = 0;

  constructor(readonly address: Address, Socket: SocketClass) {
    try {
      this.#socket = new Socket(address.api) as WebSocket;
    } catch (cause) {
      if ((cause as Error).name === "SecurityError") {
        throw new WorldError("invalid", `the browser does not let this page connect to ${address.api}; a page from https: needs an address with wss:`, { cause });
      }
      throw new WorldError("invalid", `${JSON.stringify(address.api)} is not a node's address; use the "api" of its ready line`, { cause });
    }
    const lost = (why: string) => this.end(new WorldError("disconnected", this.#lastID > 0
      ? `the connection to the node was lost${why}; a call that was under way may or may not have taken effect`
      : `cannot connect to a node at ${address.api}${why}; check that it is running and, from a page, that it allows the page's origin`));
    this.#socket.binaryType = "arraybuffer";
    this.#socket.onmessage = ({ data }) => this.#receive(data);
    this.#socket.onerror = (event) => lost("message" in event ? ` (${String(event.message)})` : "");
    this.#socket.onclose = ({ reason }) => (dismissals.has(reason) ? this.end(new WorldError(reason, dismissals.get(reason)!)) : lost(reason && ` (${reason})`));
  }

  get ended(): WorldError | undefined {
    return this.#ended;
  }

  get congested(): boolean {
    return this.#socket.bufferedAmount >= congestedAt;
  }

  /** Shakes hands. `proof` has the fields that say who this is. */
  async hello(proof: object, game: boolean, timeout: number): Promise<Welcome> {
    const silent = new WorldError("disconnected", `no node answered at ${this.address.api} within ${timeout} ms`);
    const timer = setTimeout(() => this.end(silent), timeout);
    try {
      const spoken = await new Promise((resolve, reject) => (this.#greeted = (error, version) => (error ? reject(error) : resolve(version))));
      if (spoken !== protocol) {
        const older = Number(spoken) > protocol ? "this client" : "the node";
        throw new WorldError("protocol", `the node speaks protocol ${String(spoken)} and this client speaks ${protocol}; upgrade ${older}`);
      }
      const welcome = await new Promise<Welcome>((resolve, reject) => this.send<Welcome>(
        "hello", { protocol, ...proof, game, mirror: true }, (error, result) => (error ? reject(error) : resolve(result)),
      ));
      this.#maxFrame = welcome.guest ? maxGuestFrame : maxFrame;
      return welcome;
    } finally {
      clearTimeout(timer);
    }
  }

  /**
   * Ends the connection once it has been silent for three times the timeout, though it was asked. A line that has died, as
   * when a phone changes network, closes no socket. Silence is counted in beats, so a page that was asleep blames nobody.
   */
  watchLine(timeout: number): void {
    const beats = 6;
    this.#heartbeat = setInterval(() => {
      if (++this.#silentBeats === 2) {
        this.send("room.clock", {}, () => {});
      } else if (this.#silentBeats > beats) {
        this.end(new WorldError("disconnected", `${this.address.api} has stopped answering; a call that was under way may or may not have taken effect`));
      }
    }, (3 * timeout) / beats);
  }

  /** Sends a request, with an id if it is given a reply. It throws if nothing was sent. */
  send<T>(method: string, params: object, reply?: Reply<T>): void {
    if (this.#ended) {
      throw this.#ended;
    }
    const id = reply && ++this.#lastID;
    const frame = toCBOR({ id, method, params: params as Value });
    if (frame.length > this.#maxFrame) {
      throw new WorldError("too_large", `the request takes ${frame.length} bytes, and the most is ${this.#maxFrame}; store large things as blobs`);
    }
    if (this.#socket.readyState === this.#socket.OPEN) { // or it is about to report its end, and a browser would log an error
      this.#socket.send(frame);
    }
    if (id) {
      this.#replies.set(id, reply);
    }
  }

  call<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    return new Promise((resolve, reject) => this.send<Result<M>>(method, params, (error, result) => (error ? reject(error) : resolve(result))));
  }

  end(error: WorldError): void {
    if (this.#ended) {
      return;
    }
    this.#ended = error;
    clearInterval(this.#heartbeat);
    this.#socket.close();
    this.#greeted?.(error, undefined);
    this.onEnd(error);
    for (const reply of this.#replies.values()) {
      reply(error, undefined as never);
    }
    this.#replies.clear();
  }

  #receive(data: unknown): void {
    if (this.#ended) {
      return;
    }
    this.#silentBeats = 0;
    let frame: Frame;
    try {
      frame = readFrame(data);
    } catch (error) {
      return this.end(new WorldError("protocol", `what answers at ${this.address.api} is not a node: ${asWorldError(error, "protocol").message}`));
    }
    if (frame.method === "hello") {
      this.#greeted?.(undefined, frame.params?.protocol);
    } else if (frame.method) {
      this.onNotification(frame as Notification);
    } else {
      const error = frame.error && new WorldError(frame.error.data?.reason ?? "failed", frame.error.message);
      // Without an id there is no telling which call this answers, and that one must not wait for ever.
      if (typeof frame.id !== "number") {
        return this.end(error ?? new WorldError("protocol", `what answers at ${this.address.api} is not a node`));
      }
      const reply = this.#replies.get(frame.id);
      this.#replies.delete(frame.id);
      reply?.(error, frame.result as never);
    }
  }
}
