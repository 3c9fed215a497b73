// A game with no node of its own, which a host serves.
import type { Address, Welcome } from "./connection.js";
import { asWorldError, WorldError } from "./error.js";

/** Where a guest keeps its credentials. `localStorage` and `sessionStorage` are such stores. */
export interface GuestStorage {
  getItem(key: string): string | null | undefined | Promise<string | null | undefined>;
  setItem(key: string, value: string): unknown;
}

export interface GuestOptions {
  /** The `guests` address of the host's ready line, such as "wss://play.example/v1". */
  host: string;
  /** It is needed the first time, and to go to another of the host's rooms. A member of its room does not use it up again. */
  invite?: string | null;
  /** The member's display name. */
  name?: string;
  /** By default `localStorage`, and on Node a folder in the user's home. */
  storage?: GuestStorage;
}

/** What is kept for one room of one host. */
interface Membership {
  credential?: string;
  /** The map that the game last chose, unless it is in the room's first. */
  map?: string;
}

/** A guest's membership of one room, which outlasts the program. A credential is never removed, since nothing else proves who its member is. */
export class Guest {
  readonly #api: string;
  readonly #storage: GuestStorage;
  readonly #name: string | undefined;
  /** Dropped once the host has welcomed the guest, so that a host which has lost the member is not taken for a new start. */
  #invite: string | undefined;
  #room = "";
  #kept: Membership = {};
  #saving: Promise<unknown> = Promise.resolve();

  private constructor({ host, invite, name, storage }: GuestOptions) {
    [this.#api, this.#storage, this.#name, this.#invite] = [apiOf(host), storage ?? localStorage, name, invite || undefined];
  }

  /** Finds the membership of the invite's room, or with no invite that of the room which was used last. */
  static async load(options: GuestOptions): Promise<Guest> {
    let guest: Guest;
    try {
      guest = new Guest(options);
      await guest.#load();
    } catch (thrown) {
      throw unkept(thrown);
    }
    if (!guest.#invite && !guest.#kept.credential) {
      throw new WorldError("unauthorized", `this game has not been a guest of ${guest.#api} before, so it needs an invite`);
    }
    return guest;
  }

  get address(): Address {
    return { api: this.#api, http: this.#api.replace(/^ws/, "http").slice(0, -"/v1".length), token: this.#kept.credential ?? "" };
  }

  /** The fields of a hello that say who this is. */
  get proof(): object {
    return { guest: this.#kept.credential, invite: this.#invite, name: this.#name };
  }

  get map(): string | undefined {
    return this.#kept.map;
  }

  /** Returns once the credential that the host has given is stored. */
  async welcomed({ guest: credential }: Welcome): Promise<void> {
    if (!credential) {
      throw new WorldError("protocol", `what answers at ${this.#api} does not serve guests; use the "guests" of a host's ready line`);
    }
    if (this.#invite) {
      this.#invite = undefined;
      this.#kept = credential === this.#kept.credential ? this.#kept : { credential };
      await this.#save().then(() => this.#storage.setItem(this.#key(), this.#room)).catch((thrown) => Promise.reject(unkept(thrown)));
    }
  }

  rememberMap(map: string | undefined): void {
    if (map !== this.#kept.map) {
      this.#kept.map = map;
      this.#save().catch(() => {}); // the next run then starts in the map before, and loses nothing else
    }
  }

  async #load(): Promise<void> {
    const last = (await this.#storage.getItem(this.#key())) ?? "";
    this.#room = this.#invite ? roomOf(this.#invite) : last;
    this.#kept = parseMembership(await this.#storage.getItem(this.#key(this.#room)));
    if (this.#invite) {
      await this.#storage.setItem(this.#key(), last); // a store that cannot be written must show before the invite is used up
    }
  }

  /** Writes one at a time, so that a store which is asynchronous ends with the newest. */
  #save(): Promise<unknown> {
    const write = () => this.#storage.setItem(this.#key(this.#room), JSON.stringify(this.#kept));
    return (this.#saving = this.#saving.then(write, write));
  }

  /** A credential is kept under its host's address, and so is never shown to another. With no room, the key is that of the last room used. */
  #key(...room: string[]): string {
    return ["worldnode guest", this.#api, ...room].join(" ");
  }
}

/** Returns the one spelling of a host's address. */
function apiOf(host: string): string {
  const url = /^(ws|http)s?:\/\//i.test(host) ? parseURL(host) : undefined;
  if (!url) {
    throw new WorldError("invalid", `${JSON.stringify(host)} is not a host's address, such as wss://play.example/v1; use the "guests" of its ready line`);
  }
  return `${url.protocol.replace("http", "ws")}//${url.host}${url.pathname.replace(/(\/v1)?\/*$/, "")}/v1`;
}

function parseURL(text: string): URL | undefined {
  try {
    return new URL(text);
  } catch {
    return undefined;
  }
}

/**
 * Returns the letters of an invite that spell its room's id, and so are the same in each invite to that room. They follow the
 * invite's length and the heads of an array and of 32 bytes: see docs/reference/formats.md. The host judges the rest.
 */
function roomOf(invite: string): string {
  return /wn1.{5}wba(.{51})/.exec(invite.toLowerCase().replace(/[^a-z0-9]/g, ""))?.[1] ?? "";
}

/** What is damaged counts as absent, so that an invite can replace it. */
function parseMembership(text: string | null | undefined): Membership {
  try {
    const { credential, map } = JSON.parse(text ?? "{}") as Record<string, unknown>;
    return typeof credential === "string" ? { credential, map: typeof map === "string" ? map : undefined } : {};
  } catch {
    return {};
  }
}

function unkept(thrown: unknown): WorldError {
  if (thrown instanceof WorldError) {
    return thrown;
  }
  const { message } = asWorldError(thrown, "failed");
  return new WorldError("failed", `the guest's credential cannot be kept (${message}); allow this game to store data, or pass the option storage`, { cause: thrown });
}
