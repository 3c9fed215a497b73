// Installs the package as a game would, and runs docs/guides/javascript.md against it.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { before, test } from "node:test";
import { promisify } from "node:util";
import { binary, cli, codeBlocks, eventually, folder, home, root, startBrowser, startNode } from "./client.js";

const [project, playerHome] = [folder(), folder()];
const player = { HOME: playerHome, USERPROFILE: playerHome, WORLDNODE_BINARY: binary() };
const guide = readFileSync(join(root, "docs/guides/javascript.md"), "utf8");
const blocks = (language) => codeBlocks(guide, language).join("");

/** Runs a program in the game's folder until the test ends. Its stdin stays open, as a terminal's does. */
function background(t, program, args) {
  const child = spawn(program, args, { cwd: project, env: { ...process.env, NODE_TEST_CONTEXT: undefined, ...player }, stdio: ["pipe", "pipe", "ignore"] });
  const [exited, lines] = [once(child, "exit"), []];
  createInterface(child.stdout).on("line", (line) => lines.push(line));
  const stop = () => (child.kill("SIGINT"), exited);
  t.after(stop);
  return { lines, stop };
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function run(program, args, env) {
  const options = { cwd: project, env: { ...process.env, NODE_TEST_CONTEXT: undefined, ...env } };
  return (await promisify(execFile)(program, args, options).catch((error) => assert.fail(error.message + error.stdout))).stdout;
}

before(async () => {
  await run("npm", ["init", "-y"]);
  const pack = async (...args) => "./" + (await run("npm", ["pack", "--offline", "--silent", ...args])).trim();
  const tarballs = await Promise.all([pack(home), pack(join(root, "node_modules/ws"), "--ignore-scripts")]);
  await run("npm", ["install", "--offline", "--no-audit", "--no-fund", ...tarballs]);

  // A comment names each file, which goes on until the next is named.
  for (const file of blocks("js").split(/^(?=\/\/ \w+\.mjs$)/m)) {
    writeFileSync(join(project, file.match(/\w+\.mjs/)[0]), file);
  }
  writeFileSync(join(project, "index.html"), blocks("html"));
  assert.equal(blocks("js").match(/\bstart\(/g).length, blocks("js").match(/\bstart\(.*loopback: true/g).length);
});

test("the guide's program prints what the guide says each time, and makes one room", async () => {
  for (let i = 0; i < 2; i++) {
    assert.equal(await run(process.execPath, ["game.mjs"], player), blocks("text"));
  }
  for (const name of ["ana", "bo"]) {
    assert.deepEqual(cli(join(playerHome, ".castle", name), "room", "list").rooms.map(({ name }) => name).sort(), ["Castle", "Home"]);
  }
});

test("the guide's guest needs its invite once", async (t) => {
  const host = await startNode(t, { command: "host", args: ["--room", "Castle", "--guests", "127.0.0.1:0"] });
  const script = join(project, "guest.mjs");
  writeFileSync(script, readFileSync(script, "utf8").replace("127.0.0.1:4250", new URL(host.guests).host));
  assert.equal(await run(process.execPath, [script, cli(host.data, "invite").invite], player), "This is your visit number 1 to Castle\n");
  assert.equal(await run(process.execPath, [script], player), "This is your visit number 2 to Castle\n");
});

test("a sidecar is found beside the script, and ends with it", async () => {
  copyFileSync(binary(), join(project, process.platform === "win32" ? "worldnode.exe" : "worldnode"));
  const data = folder();
  writeFileSync(join(project, "crash.mjs"), `import { start } from "worldnode/node";
    const { pid } = await start({ data: process.argv[2], loopback: true });
    process.stdout.write(String(pid), () => process.exit());`);
  await run(process.execPath, ["crash.mjs", data], { WORLDNODE_BINARY: undefined, PATH: "" });
  await eventually("the status file to go", () => !existsSync(join(data, "status.json")));
});

test("the types check a use of it, with neither Node's types nor those of ws", async () => {
  writeFileSync(join(project, "use.mts"), `import { connect, Vec3, WorldError, type World } from "worldnode";
    import { folderStorage, start } from "worldnode/node";
    const world: World = Math.random() < 0.5 ? await connect({ api: "", token: "" }) : await (await start({ data: "" })).connect();
    await connect({ host: "", invite: null, storage: Math.random() < 0.5 ? sessionStorage : folderStorage("") });
    await world.call("room.enter");
    const { position, on_floor } = await world.call("collision.slide", { from: new Vec3(0, 1, 0), to: [1, 1, 0], radius: 0.4 });
    await world.set("player:pos:me", { position, on_floor, at: new Vec3(...position), id: 1n });
    world.on("authority.changed", ({ term }) => term.toFixed());
    export const reason: string = new WorldError("taken", "").reason;
    // @ts-expect-error: no such method
    await world.call("room.stats");
    // @ts-expect-error: it needs a map
    await world.call("map.enter");
    // @ts-expect-error: not a value
    await world.set("state:when", new Date());
    // @ts-expect-error: no such field
    world.on("peer.left", ({ role }) => role);`);
  const flags = ["--noEmit", "--strict", "--skipDefaultLibCheck", "--target", "es2022", "--module", "nodenext"];
  assert.equal(await run(process.execPath, [join(root, "node_modules/typescript/bin/tsc"), ...flags, "use.mts"]), "");
});

test("the guide's page counts every ring of two players, through a restart, and no secret is served", async (t) => {
  const browser = await startBrowser(t);
  if (!browser) {
    return;
  }
  await run(process.execPath, ["game.mjs"], player);
  const [command, ...flags] = guide.match(/^npx (.*)$/m)[1].split(" ");
  const port = await freePort();
  background(t, join(root, "node_modules/.bin", command), flags.map((flag) => flag.replace(":8000", `:${port}`)));
  const site = `http://127.0.0.1:${port}/`;
  await eventually("the web server", async () => (await fetch(site)).ok);

  const startPlayers = async () => {
    const { lines, stop } = background(t, process.execPath, ["players.mjs"]);
    await eventually("the links", () => lines.length === 2);
    return { links: lines.map((line) => line.split(" ")[1].replace(":8000", `:${port}`)), stop };
  };
  const players = await startPlayers();
  const pages = await Promise.all(players.links.map(() => browser.newPage()));
  const bothSee = (text) => Promise.all(pages.map((page) => page.getByText(text).waitFor()));
  const bothRing = (times) => Promise.all(pages.map((page) => page.getByRole("button").click({ clickCount: times })));
  await pages[0].goto(site);
  await pages[0].getByText("open a link that players.mjs prints").waitFor();
  await Promise.all(pages.map((page, i) => page.goto(players.links[i])));
  await bothSee("Rung 0 times");
  await bothRing(25);
  await bothSee("Rung 50 times");

  const served = readdirSync(project, { recursive: true });
  assert.deepEqual(served.filter((path) => /identity\.key|status\.json|address\.json/.test(path)), []);

  await players.stop();
  await bothSee("Waiting for the node");
  const restarted = await startPlayers();
  assert.deepEqual(restarted.links, players.links);
  await bothRing(5);
  await bothSee("Rung 60 times");

  // The nodes end after their parent, and write as they do. A command waits until its folder is free.
  await restarted.stop();
  for (const name of ["ana", "bo"]) {
    const data = join(playerHome, ".castle", name);
    await eventually("the status file to go", () => !existsSync(join(data, "status.json")));
    assert.equal(cli(data, "room", "list").rooms.length, 2);
  }
});
