// The TypeScript client, and names for the two results of its that are passed around here.
import type { Result } from "../../clients/js/src/index.js";

export * from "../../clients/js/src/index.js";

export type Inspection = Result<"inspect.room">;
export type Routes = Pick<Result<"room.routes">, "default_role" | "unrouted" | "rows">;
