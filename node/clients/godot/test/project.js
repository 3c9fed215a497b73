// The example project as the tests run it, and its .pck.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { codeBlocks, root } from "../../../../testnet/js/harness.js";

export const home = join(root, "node/clients/godot");

const [guide, recipes, arena] = ["godot", "shared-state", "godot-multiplayer"].map((name) => readFileSync(join(root, `docs/guides/${name}.md`), "utf8"));

/** Returns the GDScript blocks of a guide as files in a folder. Each starts with a comment that names its file. */
function scriptsOf(page, folder) {
  return codeBlocks(page, "gdscript").map((code) => [`${folder}/${code.match(/^# (\w+\.gd)/)[1]}`, code]);
}

/** Returns a script that uses its variable `game` in place of the autoload, so that a second player can run it. */
function forRival([path, code]) {
  return [path, `${code.replaceAll("GameState.", "game.")}\nconst State := preload("res://addons/worldnode/game_state.gd")\nvar game: State\n`];
}

/** Returns the script of a page's diff as it is afterwards. */
function afterDiff(page) {
  const [, diff] = page.match(/```diff\r?\n(.*?)```/s);
  return diff.replace(/^-.*\r?\n/gm, "").replace(/^[ +]/gm, "");
}

/** Returns the game of test/enet for worldnode. These replacements are all that it takes. */
function ported(code) {
  return code
    .replaceAll("ENetMultiplayerPeer.new()", "WorldMultiplayerPeer.new(host_game)")
    .replace("create_server(PORT, ", 'create_server("Castle", ')
    .replace("create_client(address, PORT)", "create_client(address)");
}

/** Gives a script's peer the GameState of its node's "game", and not the autoload, since several players run in one Godot. */
function withOwnState(code) {
  return code.replace(/(WorldMultiplayerPeer\.new\(\w+)\)/g, '$1, get_meta("game"))').replace(/^var peer/m, "@onready var peer");
}

/** Returns the children of the guide's scene, each as its type and its script or "". */
function guideScene() {
  const [table] = guide.match(/^\| Child \| Script \|\r?\n(\|.*\r?\n)+/m);
  return [...table.matchAll(/^\| `(\w+)` \| (?:`(\w+\.gd)` )?\|/gm)].map(([, type, script = ""]) => [type, script]);
}

/** Returns the project's files by path, with the suite as its main scene. */
export function projectFiles() {
  const files = new Map([...scriptsOf(guide, "guide"), ...scriptsOf(recipes, "recipes"), ...scriptsOf(recipes, "recipes/rival").map(forRival)]);
  scriptsOf(arena, "test/arena").forEach(([path, code]) => files.set(path, code));
  files.set("test/arena/arena.gd", withOwnState(afterDiff(arena)));
  files.set("guide/scene.json", JSON.stringify(guideScene()));
  for (const entry of readdirSync(home, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    const name = relative(home, path).replaceAll(sep, "/");
    if (entry.isFile() && /\.(gd|tscn|godot|cfg)$/.test(name) && !name.startsWith(".")) {
      files.set(name, readFileSync(path, "utf8"));
    }
  }
  const enet = files.get("test/enet/game.gd");
  files.set("test/enet/original.gd", enet).set("test/enet/game.gd", withOwnState(ported(enet)));
  for (const name of ["values.json", "frames.json"]) {
    files.set(`test/${name}`, readFileSync(join(home, "../fixtures", name), "utf8"));
  }
  for (const name of ["Connection", "Entry", "Job", "Rooms", "Settings"]) { // classes that a game may well have
    files.set(`game/${name}.gd`, `class_name ${name}\nextends Node\n`);
  }
  // The starts of a Linux program and of a universal one, for an export to find.
  files.set("test/program", Buffer.from("7f454c46".padEnd(36, "0") + "3e00", "hex"));
  files.set("test/universal", Buffer.from("cafebabe0000000201000007".padEnd(56, "0") + "0100000c", "hex"));
  const settings = files.get("project.godot").replace("example/main.tscn", "test/suite/runner.tscn");
  return files.set("project.godot", `${settings}\n[worldnode]\n\nautostart=false\n`);
}

/** Returns what the editor would write for an export, without which class_name means nothing. */
export function classCache(files) {
  const classes = [...files].flatMap(([path, text]) => {
    const [, name, base] = String(text).match(/^class_name (\w+)\r?\nextends (\w+)/m) ?? [];
    const fields = `"base": &"${base}", "class": &"${name}", "icon": "", "is_abstract": false, "is_tool": false`;
    return name ? [`{${fields}, "language": &"GDScript", "path": "res://${path}"}`] : [];
  });
  return `list=[${classes.join(", ")}]\n`;
}

/** Returns the files as a pack of format 2: a header, a directory, and the contents. */
export function pack(files) {
  const u32 = (...numbers) => Buffer.from(Uint32Array.from(numbers).buffer);
  const entries = [...files].map(([path, text]) => {
    const name = Buffer.from(`res://${path}`);
    return { name: Buffer.concat([name], Math.ceil(name.length / 4) * 4), body: Buffer.from(text) };
  });
  const base = entries.reduce((size, { name }) => size + name.length + 40, 100);
  const parts = [Buffer.from("GDPC"), u32(2, 4, 4, 0, 0, base, 0), Buffer.alloc(64), u32(entries.length)];
  let offset = 0;
  for (const { name, body } of entries) {
    parts.push(u32(name.length), name, u32(offset, 0, body.length, 0), createHash("md5").update(body).digest(), u32(0));
    offset += body.length;
  }
  return Buffer.concat([...parts, ...entries.map(({ body }) => body)]);
}
