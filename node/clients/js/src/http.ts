// The node's HTTP API, for what is too large for a key.
import type { Address } from "./connection.js";
import { WorldError } from "./error.js";
import { type Frame, readRecord } from "./frame.js";
import { toJSON } from "./json.js";
import type { Chunk, Collision, Manifest, StoredChunk, XYZ } from "./shapes.js";
import { Link, type Value } from "./value.js";

type Fetch = (method: string, path: string, init?: RequestInit) => Promise<Response>;

/** Makes a request below a room, and turns a refusal into a WorldError. */
export async function request(address: Address, room: string, method: string, path: string, init: RequestInit = {}): Promise<Response> {
  const base = address.http ?? new URL(address.api).origin.replace(/^ws/, "http");
  const headers = new Headers(init.headers);
  headers.set("Authorization", `Bearer ${address.token}`);
  const response = await fetch(`${base}/v1/rooms/${encodeURIComponent(room)}/${path.replace(/^\//, "")}`, { ...init, method, headers }).catch((cause) => {
    throw init.signal?.aborted ? cause : new WorldError("disconnected", `cannot reach the node at ${base}`, { cause });
  });
  if (response.status < 400) {
    return response;
  }
  const body = (await response.json().catch(() => undefined)) as Frame["error"];
  throw new WorldError(body?.data?.reason ?? "failed", body?.message ?? `the node answered ${response.status}`);
}

async function record<T>(response: Promise<Response>): Promise<T> {
  return readRecord(await (await response).text()) as T;
}

async function bytes(response: Promise<Response>): Promise<Uint8Array> {
  return new Uint8Array(await (await response).arrayBuffer());
}

function ifAbsent(error: unknown): undefined {
  if (!(error instanceof WorldError) || error.reason !== "not_found") {
    throw error;
  }
}

function body(content: object): RequestInit {
  return content instanceof Uint8Array
    ? { body: content as BodyInit }
    : { body: toJSON(content as Value), headers: { "Content-Type": "application/json" } };
}

/** Makes a write of a chunk conditional. If the chunk is not as expected, nothing changes and the call fails as "conflict". */
export interface ChunkCondition {
  /** The `version` that `read` gave, or the chunk's CID. "" expects a chunk that is unwritten. */
  expect?: string;
}

function conditional({ expect }: ChunkCondition, init: RequestInit = {}): RequestInit {
  const headers = new Headers(init.headers);
  if (expect === "") {
    headers.set("If-None-Match", "*");
  } else if (expect !== undefined) {
    headers.set("If-Match", `"${expect}"`);
  }
  return { ...init, headers };
}

/** The blobs of the view's room. */
export class Blobs {
  readonly #fetch: Fetch;

  constructor(fetch: Fetch) {
    this.#fetch = fetch;
  }

  /** Stores a blob. Put the link in a durable value, or the blob is collected. */
  async put(content: Uint8Array | Blob | string): Promise<Link> {
    return new Link((await record<{ cid: string }>(this.#fetch("POST", "blobs", { body: content as BodyInit }))).cid);
  }

  get(link: Link | string): Promise<Uint8Array> {
    return bytes(this.#fetch("GET", `blobs/${encodeURIComponent(String(link))}`));
  }
}

/** The chunks of one map. Reading what is unwritten gives undefined. */
export class Chunks {
  readonly #fetch: Fetch;

  constructor(fetch: Fetch, map: string) {
    this.#fetch = (method, path, init) => fetch(method, `maps/${encodeURIComponent(map)}/${path}`, init);
  }

  manifest(): Promise<Manifest | undefined> {
    return record<Manifest>(this.#fetch("GET", "manifest")).catch(ifAbsent);
  }

  async setManifest(manifest: Manifest): Promise<void> {
    await bytes(this.#fetch("PUT", "manifest", body(manifest)));
  }

  async list(bounds: { min?: XYZ; max?: XYZ } = {}): Promise<StoredChunk[]> {
    const query = (["min", "max"] as const).flatMap((end) => (bounds[end] ? `${end}=${bounds[end].join()}` : []));
    return (await record<{ chunks: StoredChunk[] }>(this.#fetch("GET", `chunks?${query.join("&")}`))).chunks;
  }

  /** Makes these the map's only chunks. Each CID is that of a blob which holds a chunk's binary form. */
  async replace(manifest: Manifest, chunks: readonly { coord: XYZ; cid: string }[]): Promise<void> {
    await bytes(this.#fetch("PUT", "chunks", body({ manifest, chunks: chunks.map(({ coord, cid }) => ({ coord, cid })) })));
  }

  async get(coord: XYZ): Promise<Chunk | undefined> {
    return (await this.read(coord)).chunk;
  }

  /** Returns a chunk with its version, for a later write to expect. That of an unwritten chunk is "". */
  async read(coord: XYZ): Promise<{ chunk?: Chunk; version: string }> {
    const response = await this.#fetch("GET", `chunks/${coord.join()}?format=json`).catch(ifAbsent);
    if (!response) {
      return { version: "" };
    }
    return { chunk: readRecord(await response.text()) as Chunk, version: response.headers.get("ETag")!.slice(1, -1) };
  }

  getBinary(coord: XYZ): Promise<Uint8Array | undefined> {
    return bytes(this.#fetch("GET", `chunks/${coord.join()}`)).catch(ifAbsent);
  }

  async put(coord: XYZ, chunk: Chunk | Uint8Array, condition: ChunkCondition = {}): Promise<StoredChunk> {
    return record(this.#fetch("PUT", `chunks/${coord.join()}`, conditional(condition, body(chunk))));
  }

  async erase(coord: XYZ, condition: ChunkCondition = {}): Promise<void> {
    await bytes(this.#fetch("DELETE", `chunks/${coord.join()}`, conditional(condition)));
  }

  collision(coord: XYZ): Promise<Collision | undefined> {
    return record<Collision>(this.#fetch("GET", `collision/${coord.join()}?format=json`)).catch(ifAbsent);
  }
}
