// The client of a worldnode sidecar or host, for browsers and Node. docs/guides/javascript.md is its guide.
export type { Address } from "./connection.js";
export { fromCBOR } from "./decode.js";
export { equal, toCBOR } from "./encode.js";
export { type Reason, WorldError } from "./error.js";
export type { GuestOptions, GuestStorage } from "./guest.js";
export type { Blobs, ChunkCondition, Chunks } from "./http.js";
export { fromJSON, toJSON } from "./json.js";
export type { Method, Methods, Notifications, Params, Result } from "./protocol.js";
export type * from "./shapes.js";
export {
  AABB, Basis, Color, Double, Link, Plane, Quat, Rect2, Tagged, Transform, Transform2D, Tuple, type Value, Vec2, Vec2i, Vec3, Vec3i, Vec4, Vec4i,
} from "./value.js";
export type { Updater } from "./update.js";
export type { ConnectionState, Events } from "./view.js";
export { connect, type Options, type World } from "./world.js";
