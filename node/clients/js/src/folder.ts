import { createHash, randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { GuestStorage } from "./guest.js";

/** Keeps a guest's credentials in a folder, in files that only this user can read. Each folder is another player. */
export function folderStorage(folder: string): GuestStorage {
  const dir = resolve(folder);
  const pathOf = (key: string) => join(dir, createHash("sha256").update(key).digest("hex").slice(0, 32));
  return {
    getItem(key) {
      try {
        return readFileSync(pathOf(key), "utf8");
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code === "ENOENT") {
          return null;
        }
        throw error;
      }
    },
    // A crash leaves the old file or the new one, whole.
    setItem(key, value) {
      const draft = `${pathOf(key)}.${randomUUID()}`;
      mkdirSync(dir, { recursive: true, mode: 0o700 });
      writeFileSync(draft, value, { mode: 0o600, flush: true });
      renameSync(draft, pathOf(key));
    },
  };
}
