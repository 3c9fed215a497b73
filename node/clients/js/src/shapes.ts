// The records that the protocol's methods and notifications carry. docs/reference/protocol.md says what each field means.
import type { Link, Value, Vec3, Vec3i } from "./value.js";

export type Channel = "realtime" | "durable" | "both";
export type Role = "banned" | "read-only" | "peer" | "mod" | "admin" | "owner";
export type Integer = number | bigint;
export type Failover = "any" | "host";
export type XYZ = [x: number, y: number, z: number];
export type Point = readonly number[] | Vec3;

/** A key as the mirror has it, or a change to one. An erased key's value is null. */
export interface Entry {
  key: string;
  value: Value;
  erased?: boolean;
  /** It was erased because its lifetime ended. */
  expired?: boolean;
  /** A durable value has one, unless it is a write of this client's that the node has yet to answer. */
  version?: string;
  /** It is "" for a new key that this client has written, until the node answers. */
  channel: Channel | "";
  writer: string;
}

export interface Change { key: string; value?: Value; erased?: boolean; expired?: boolean; left?: boolean; version?: string; channel: Channel; writer: string }
export interface SetOptions {
  /** The value is stored, or the write is refused. A key with no row is stored too. */
  channel?: "durable";
  /** The value is sealed, or the write is refused. A private row seals its values anyway. */
  read?: "author";
  /** The key is erased this many seconds later, on every node. */
  ttl_s?: number;
}
/** An add that would pass one fails as "out_of_range". */
export interface Bounds { min?: Integer; max?: Integer }
export interface AddOptions extends Bounds { channel?: "durable" }
export type Write = ({ key: string; value: Value } & SetOptions) | { key: string; erase: true; channel?: "durable" } | ({ key: string; add: Integer } & AddOptions);
/** The version "" expects the key to have no value. */
export interface Expect { key: string; version: string }

export interface Place { room: string; name: string; role: Role; map: string }
export interface RoomRow { room: string; name: string; role?: Role; peer_count: number; joining?: boolean; home?: boolean; last?: boolean; left?: boolean }
export interface RoomStatus {
  room: string; name: string; role: Role; map?: string; peers: string[]; digest: string; commits: number; expected: number; joining: boolean;
  authority: string; simulator: string; term: number; room_authority: string; room_simulator: string; problem?: string;
  failover: Failover; failover_host?: string;
}
export interface Route {
  prefix?: string; key?: string; channel: Channel; role: Role | ""; map_scope: string; author: string[];
  authority?: boolean; personal?: boolean; read?: "author"; on_leave?: "drop" | "keep"; promotable?: boolean; entity_positions?: string;
}

export interface Authority { map: string; member: string; simulator: string; term: number }
export interface Claim { map: string; name: string; holder: string }
export interface Outgoing { to: string; name?: string; value?: Value; map?: string; timeout_s?: number }
export interface Message { from: string; to: string; map: string; name: string; value: Value; request?: number }

export interface Hit { hit: boolean; point?: XYZ; normal?: XYZ; distance?: number }
export interface Sweep extends Hit { position: XYZ }
export interface Slide extends Sweep { on_floor: boolean; on_wall: boolean; on_ceiling: boolean }
export interface Query {
  kind: "point" | "overlap" | "raycast" | "sweep" | "slide"; at?: Point; from?: Point; to?: Point; radius?: number; height?: number; step?: number;
}

export interface Focus {
  position: Point; near: number; far: number; vertical?: number; per_tick?: number;
  payload?: "binary" | "json"; max_active?: number; pin_tags?: string[];
}
export interface RealtimeFocus { position: Point; radius: number }
export interface Entity {
  entity: number; key: string; value: Value; parent?: number; position?: XYZ; chunk?: XYZ; placed: boolean; tier: "active" | "background" | "saved";
}

export type Shape = { kind: "box"; min: XYZ; max: XYZ } | { kind: "prism" | "wall"; bottom: number; top: number; outline: [number, number][] };
export interface Tile { id?: number; flip?: number; color?: string; solid?: boolean; shapes?: Shape[]; class?: string; properties?: Properties }
/** The one-metre cube whose lowest corner is three whole numbers. */
export type CellAt = Point | Vec3i;
/** An edit of one cell. A null tile digs it out. */
export interface Cell { at: CellAt; tile: Tile | null }
export interface Layer {
  name?: string; min?: XYZ; dim: XYZ; palette: Tile[]; cells?: number[]; fill?: number; class?: string; offset?: XYZ; properties?: Properties;
}
export type Properties = Record<string, Value>;
export interface ChunkObject {
  id: string; name?: string; class?: string; position?: XYZ; yaw?: number; walkable?: boolean; shapes?: Shape[]; properties?: Properties; layer?: string;
}
/** A chunk's JSON form, as in docs/reference/chunk-format.md. */
export interface Chunk {
  size?: number; layers?: Layer[]; heightfield?: { columns: number; rows: number; heights: number[] };
  meshes?: { name?: string; vertices: XYZ[]; indices: number[] }[]; objects?: ChunkObject[]; properties?: Properties;
}
/** A chunk's collision, as in docs/reference/chunk-format.md. */
export interface Collision {
  version: number; size: number; boxes: { min: XYZ; max: XYZ }[]; triangles: [XYZ, XYZ, XYZ][]; pillars: { top: [XYZ, XYZ, XYZ]; bottom: number }[];
}
export interface Manifest { chunk_size?: number; bounds?: { min: Point; max: Point }; spawn?: Point; properties?: Properties; legend?: Link; images?: Link }
export interface StoredChunk { coord: XYZ; cid: string; size: number }
export interface ChunkEvent { coord: XYZ; tier: "near" | "far"; cid?: string }
/** The payloads are bytes if the focus asked for "binary", and objects if for "json". */
export interface ChunkLoad extends ChunkEvent { replaced?: boolean; chunk?: Chunk | Uint8Array; collision?: Collision | Uint8Array; oversize?: boolean }

export interface Save {
  name: string; path: string; size: number; time: string; saver: string; keys: number; blobs: number;
  missing_blobs?: number; scheduled?: boolean; problem?: string;
}

export interface Member { member: string; name: string; role: Role; online: boolean; host: boolean; replaced_by?: string; guest_of?: string }
export interface Invite {
  id: string; by: string; role: Role; made: string; expires?: string; uses: number; used: number; state: "open" | "revoked" | "expired" | "spent";
}
export interface Revision {
  value?: Value; erased?: boolean; total?: Integer; expires?: string; writer: string; time: string; received?: string; current?: boolean; set_aside?: boolean;
  /** It has a value that this member cannot read. */
  private?: boolean;
}
export interface AsideWrite { map: string; key: string; value?: Value; erased?: boolean; private?: boolean; added?: Integer; prefix?: boolean; writer: string; time: string; commit: string }
export interface Undone { map: string; key: string; from?: Value; to?: Value; from_private?: boolean; to_private?: boolean; skipped?: string }
export interface ReplacedKey { map: string; key: string; skipped?: string }
export interface AuditEntry {
  id: string; kind: string; by: string; time: string; void?: boolean; member?: string; with?: string; role?: Role; name?: string;
  invite?: string; expires?: string; uses?: number; host?: boolean; kept?: number; member_quota?: number;
}

export interface PeerLink {
  member: string; rtt_ms?: number; relayed: boolean; transport: string; address: string; sent: number; received: number; maps: string[];
  /** What carries realtime keys to the member. */
  carrier: "datagram" | "stream";
  /** The realtime packets that it is sent each second, and about their bytes with headers. */
  rate: number; upload: number;
  /** It has a realtime focus. */
  focused: boolean;
  /** The share of its datagrams that did not arrive, from 0 to 1. */
  loss?: number;
  /** Each key's updates a second, while this node's upload budget is slowing them. */
  slowed_to?: number;
  /** The host that forwards this node's keys to it. */
  via?: string;
}
export interface Refusal { time: string; map: string; key: string; writer: string; reason: string; message: string; count: number }
export interface Unsaved { prefix: string; keys: { map: string; key: string }[]; writes: number }
export interface View { view: number; game: boolean; room: string; map: string; focus?: Focus & { position: XYZ } }
