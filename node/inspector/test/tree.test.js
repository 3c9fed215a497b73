import assert from "node:assert/strict";
import { test } from "node:test";
import { load } from "./stage.js";

const { KeyTree } = await load("node/inspector/src/tree.ts");

const segments = ["-1", "2", "02", "10", "", "a", "b"];
const inOrder = ["-1", "02", "2", "10", "", "a", "b"];

/** Returns the paths of every row, the slow way. */
function rowsOf(keys, open, prefix = "") {
  return inOrder.map((segment) => prefix + segment).flatMap((path) => {
    const there = [...keys].some((key) => key === path || key.startsWith(path + ":"));
    return !there ? [] : open.has(path) ? [path, ...rowsOf(keys, open, path + ":")] : [path];
  });
}

test("any slice of the tree is that slice of all its rows", () => {
  for (let seed = 1; seed <= 30; seed++) {
    let state = seed;
    const below = (n) => (state = (state * 48271) % 2147483647) % n;
    const [tree, keys, open] = [new KeyTree(), new Set(), new Set()];
    for (let step = 0; step < 600; step++) {
      const key = Array.from({ length: 1 + below(3) }, () => segments[below(segments.length)]).join(":");
      const action = below(4);
      if (action === 0) {
        tree.add(key);
        keys.add(key);
      } else if (action === 1 && tree.find(key)) {
        tree.setOpen(tree.find(key), !open.has(key));
        open[open.has(key) ? "delete" : "add"](key);
      } else if (action === 2) {
        const gone = below(2) ? key : ([...keys][below(keys.size || 1)] ?? key);
        tree.remove(gone);
        keys.delete(gone);
        open.forEach((path) => tree.find(path) ?? open.delete(path));
      }
      if (below(8) === 0) {
        const [rows, first, where] = [rowsOf(keys, open), below(12), `seed ${seed}, step ${step}`];
        const slice = tree.slice(first, 9);
        assert.deepEqual([tree.root.keys, tree.root.rows], [keys.size, rows.length], where);
        assert.deepEqual(slice.map((branch) => branch.path), rows.slice(first, first + 9), where);
        assert.deepEqual(slice.map((branch) => tree.rowOf(branch)), slice.map((_, i) => first + i), where);
      }
    }
  }
});
