// Every method and notification of docs/reference/protocol.md. A test holds these tables to that page.
import type * as S from "./shapes.js";
import type { Value } from "./value.js";

export const protocol = 1;

type None = Record<string, never>;
type InRoom = { room?: string };
type Paged = { next?: string };
type Where = InRoom & { map?: string; wait_s?: number };
type Answered = { authority: string; fallback?: boolean };
type Body = { radius: number; height?: number };
type Line = { from: S.Point; to: S.Point };
type Whom = InRoom & { member: string };
type AsideFilter = InRoom & { member?: string; commit?: string; map?: string; key?: string };
type MaybePlace = Omit<S.Place, "map"> & { map?: string };

/** Each method's parameters and result. */
export interface Methods {
  "set": [{ key: string; value: Value } & S.SetOptions, { channel: S.Channel }];
  "erase": [{ key: string }, None];
  "erase_prefix": [{ prefix: string }, None];
  "add": [{ key: string; amount: S.Integer } & S.AddOptions, { value: S.Integer }];
  "batch": [{ writes: readonly S.Write[]; expect?: readonly S.Expect[] }, None];
  "promote": [{ key: string }, None];
  "demote": [{ key: string }, None];
  "get": [{ key: string }, { found: boolean; value?: Value; channel?: S.Channel; writer?: string; version?: string; expires?: string }];
  "list": [{ prefix: string; after?: string; limit?: number; reverse?: boolean }, { entries: S.Entry[] } & Paged];
  "watch": [{ prefix: string; window?: boolean }, { watch: number }];
  "unwatch": [{ watch: number }, None];
  "can_write": [{ key: string }, { allowed: boolean; reason?: string; message?: string }];
  "realtime.focus": [S.RealtimeFocus | None, None];

  "room.create": [{ name: string; routes?: string }, S.Place];
  "room.join": [{ invite: string; enter?: boolean; progress?: boolean }, MaybePlace];
  "room.enter": [InRoom, S.Place];
  "map.enter": [{ map: string }, { map: string }];
  "room.leave": [{ room: string; erase?: boolean }, None];
  "room.synced": [InRoom & { catch_up?: boolean; expect?: readonly string[] }, None];
  "room.status": [InRoom, S.RoomStatus];
  "room.list": [{ left?: boolean }, { rooms: S.RoomRow[] }];
  "room.routes": [InRoom, { routes: string; default_role: S.Role; unrouted: "realtime" | "reject"; authority_role: S.Role; rows: S.Route[] }];

  "claim": [{ name: string }, S.Claim];
  "release": [{ name: string }, { released: boolean }];
  "claim.list": [None, { claims: S.Claim[] } & Paged];
  "message.send": [S.Outgoing & { reliable?: boolean }, { delivered: number }];
  "message.request": [S.Outgoing, { from: string; value: Value }];
  "message.reply": [{ request: number; value?: Value }, None];
  "room.clock": [InRoom, { time_ms: number }];
  "map.occupied": [InRoom & { known?: readonly string[] }, { maps: string[] }];
  "authority.list": [InRoom, { authorities: S.Authority[] } & Paged];

  "cells.set": [{ cells: readonly S.Cell[]; layer?: string }, None];
  "cells.get": [{ at: readonly S.CellAt[]; layer?: string }, { tiles: (S.Tile | null)[] }];

  "collision.point": [Where & { at: S.Point }, Answered & { hit: boolean }];
  "collision.overlap": [Where & Body & { at: S.Point }, Answered & S.Hit];
  "collision.raycast": [Where & Line, Answered & S.Hit];
  "collision.sweep": [Where & Line & Body, Answered & S.Sweep];
  "collision.slide": [Where & Line & Body & { step?: number }, Answered & S.Slide];
  "collision.query": [Where & { queries: readonly S.Query[] }, Answered & { results: (Partial<S.Slide> & { not_ready?: boolean; missing?: S.XYZ })[] }];
  "blob.status": [InRoom & { cid: string }, { held: boolean; received: number; size: number }];
  "blob.collect": [InRoom & { grace_s?: number }, { removed: number; size: number }];

  "stream.focus": [S.Focus, None];
  "stream.stop": [None, None];
  "stream.status": [None, Record<"near" | "far" | "written" | "collision" | "shapes" | "builds" | "backlog" | "failed" | "entities" | "placed" | "active", number>];
  "entity.list": [None, { entities: S.Entity[] } & Paged];
  "entity.touch": [{ entity: number }, None];

  "save.create": [InRoom & { name: string; partial?: boolean; progress?: boolean }, S.Save];
  "save.list": [InRoom, { dir: string; saves: S.Save[] } & Paged];
  "save.delete": [InRoom & { name: string }, None];
  "save.load": [
    InRoom & ({ name: string } | { path: string }) & { as_new?: boolean; room_name?: string; progress?: boolean },
    MaybePlace & Record<"written" | "erased" | "unchanged" | "hidden" | "missing_blobs", number> & { routes_changed: boolean },
  ];
  "save.set_starter": [{ path: string }, None];

  "member.list": [InRoom, { members: (S.Member & { storage: number })[] }];
  "member.set_role": [Whom & { role: S.Role }, S.Member];
  "member.ban": [Whom, S.Member];
  "member.unban": [Whom & { role?: S.Role }, S.Member];
  "member.set_host": [Whom & { host: boolean }, S.Member];
  "member.replace": [
    Whom & { with: string },
    { member: string; with: string; role: S.Role; keys: S.ReplacedKey[] } & Record<"moved" | "overwritten" | "skipped", number> & Paged,
  ];
  "room.transfer": [Whom, S.Member];
  "member.undo": [Whom & { since_s: number; dry_run?: boolean; plan?: string }, { restored: number; skipped: number; plan?: string; changes: S.Undone[] } & Paged];
  "aside.list": [AsideFilter, { writes: S.AsideWrite[] } & Paged];
  "aside.adopt": [AsideFilter & { all?: boolean }, { adopted: number }];
  "history": [{ key: string; limit?: number }, { revisions: S.Revision[] } & Paged];
  "invite.create": [InRoom & { role?: S.Role; ttl_s?: number; uses?: number }, { invite: string; id: string; reach: "internet" | "lan" | "local"; advice?: string; expires?: string }];
  "invite.list": [InRoom, { invites: S.Invite[] } & Paged];
  "invite.revoke": [InRoom & { id: string }, { id: string }];
  "invite.way_back": [InRoom, { invite: string }];
  "room.set_routes": [InRoom & { routes: string; dry_run?: boolean }, { hidden: number; shown: number; examples: { map: string; key: string }[] } & Paged];
  "room.settings": [
    InRoom & { name?: string; authority_role?: S.Role; relays?: readonly string[]; failover?: S.Failover; host?: string; member_quota?: number },
    { name: string; authority_role: S.Role; relays: string[]; failover: S.Failover; failover_host?: string; member_quota: number },
  ];
  "room.compact": [InRoom, None];
  "room.audit": [InRoom, { entries: S.AuditEntry[] } & Paged];
  "next_page": [{ next: string }, Record<string, unknown> & Paged];

  "node.status": [None, { member: string; name: string; addrs: string[]; internet: boolean; protocol: number; referee?: Record<"checked" | "skipped" | "mismatches", number> }];
  "node.reach": [None, { verdict: "direct" | "relayed" | "likely" | "punched" | "restricted" | "lan" | "local"; summary: string; findings: string[]; advice: string[] }];
  "node.set_name": [{ name: string }, { name: string }];
  "node.set_internet": [{ on: boolean }, None];
  "node.set_willing": [{ willing: boolean }, None];
  "node.verify": [
    { repair?: boolean },
    {
      sound: boolean;
      rooms: { room: string; name: string; commits: number; keys: number; blobs: number }[];
      problems: string[];
      mended: string[];
      repairs: { time: string; problems: string[]; kept: string; commits: number; rewritten: number; missing: number; lost_rooms: number }[];
    },
  ];
  "node.block": [{ members: readonly string[] }, None];
  "identity.export": [None, { member: string; identity: string }];
  "identity.import": [{ identity: string; replace?: boolean }, { member: string }];
  "inspect.room": [
    InRoom,
    {
      maps: string[]; links: S.PeerLink[]; sent: number; received: number;
      unsaved: S.Unsaved[]; unrouted: { segment: string; key: string; writes: number }[]; refused: S.Refusal[];
      overwritten: { time: string; map: string; key: string; by: string; value?: Value; erased?: boolean; private?: boolean; size?: number }[];
    },
  ];
  "inspect.views": [None, { views: S.View[] }];
}

/** Each notification's parameters. */
export interface Notifications {
  "state.changed": { watch: number; room: string; map: string; snapshot?: boolean; first?: boolean; more?: boolean; changes: S.Change[] };
  "state.loaded": { watch: number; room: string; map: string };
  "write.rejected": { key: string; reason: string; message: string; method?: string; map?: string };
  "write.overwritten": { key: string; map: string; value?: Value; erased?: boolean; private?: boolean; by: string };
  "room.changing": { room: string };
  "map.changing": { map: string };
  "routes.changed": { room: string };
  "authority.changed": S.Authority;
  "claim.changed": S.Claim;
  "message": S.Message;
  "chunk.loaded": S.ChunkLoad;
  "chunk.promoted": S.ChunkLoad;
  "chunk.demoted": S.ChunkEvent;
  "chunk.unloaded": S.ChunkEvent;
  "chunk.failed": S.ChunkEvent & { reason: string; message: string };
  "entity.registered": S.Entity;
  "entity.updated": S.Entity;
  "entity.placed": S.Entity;
  "entity.unplaced": Omit<S.Entity, "value">;
  "entity.tier": Omit<S.Entity, "value">;
  "entity.destroyed": Omit<S.Entity, "value"> & { cause: "erased" | "replaced" | "map" | "room" };
  "join.progress": { stage: "calling" | "searching" | "punching" | "asking" | "fetching"; text: string };
  "save.progress": { stage: string; done: number; total: number };
  "role.changed": { member: string; role: S.Role };
  "peer.joined": { member: string };
  "peer.left": { member: string };
}

export type Method = keyof Methods;
export type Params<M extends Method> = Methods[M][0];
export type Result<M extends Method> = Methods[M][1];

/** A method's parameters as arguments: they may be left out if each is optional. */
export type Args<M extends Method> = None extends Params<M> ? [params?: Params<M>] : [params: Params<M>];

/** A notification, which a switch on its method narrows. */
export type Notification = { [N in keyof Notifications]: { method: N; params: Notifications[N] } }[keyof Notifications];
