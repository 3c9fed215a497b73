// Installs the package as a game would, and runs docs/javascript.md against it.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { before, test } from "node:test";
import { promisify } from "node:util";
import { binary, cli, eventually, folder, home, root, startBrowser, startNode } from "./client.js";

const project = folder();
const guide = readFileSync(join(root, "docs/javascript.md"), "utf8");
const blocks = (language) => [...guide.matchAll(/^```(\w*)\n(.*?)^```$/gms)].filter(([, tag]) => tag === language).map(([, , code]) => code).join("");

async function run(program, args, env) {
  const options = { cwd: project, env: { ...process.env, NODE_TEST_CONTEXT: undefined, ...env } };
  return (await promisify(execFile)(program, args, options).catch((error) => assert.fail(error.message + error.stdout))).stdout;
}

before(async () => {
  writeFileSync(join(project, "package.json"), '{"type": "module"}');
  const pack = async (...args) => "./" + (await run("npm", ["pack", "--offline", "--silent", ...args])).trim();
  const tarballs = await Promise.all([pack(home), pack(join(root, "node_modules/ws"), "--ignore-scripts")]);
  await run("npm", ["install", "--offline", "--no-audit", "--no-fund", ...tarballs]);
});

test("the guide's program prints what the guide says", async () => {
  assert.equal(blocks("js").match(/\bstart\(/g).length, blocks("js").match(/\bstart\(.*loopback: true/g).length);
  writeFileSync(join(project, "game.js"), blocks("js"));
  assert.equal(await run(process.execPath, ["game.js"], { WORLDNODE_BINARY: binary() }), blocks("text"));
});

test("a sidecar is found beside the script, and ends with it", async () => {
  copyFileSync(binary(), join(project, process.platform === "win32" ? "worldnode.exe" : "worldnode"));
  writeFileSync(join(project, "crash.js"), `import { start } from "worldnode/node";
    const { pid } = await start({ data: "crash", loopback: true });
    process.stdout.write(String(pid), () => process.exit());`);
  await run(process.execPath, ["crash.js"], { WORLDNODE_BINARY: undefined, PATH: "" });
  await eventually("the status file to go", () => readFile(join(project, "crash/status.json")).then(() => false, () => true));
});

test("the types check a use of it, with neither Node's types nor those of ws", async () => {
  writeFileSync(join(project, "use.ts"), `import { connect, Vec3, WorldError, type World } from "worldnode";
    import { start } from "worldnode/node";
    const world: World = Math.random() < 0.5 ? await connect({ api: "", token: "" }) : await (await start({ data: "" })).connect();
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
  assert.equal(await run(process.execPath, [join(root, "node_modules/typescript/bin/tsc"), ...flags, "use.ts"]), "");
});

test("the guide's page follows a key in a browser", async (t) => {
  const browser = await startBrowser(t);
  if (!browser) {
    return;
  }
  const node = await startNode(t);
  const server = createServer(({ url }, response) => {
    const type = { "Content-Type": url === "/" ? "text/html" : "text/javascript" };
    Promise.resolve(url === "/" ? blocks("html") : readFile(join(project, url))).then((body) => response.writeHead(200, type).end(body), () => response.writeHead(404).end());
  });
  t.after(() => server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");

  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/#api=${node.api}&token=${node.token}`);
  await page.getByText("Rung 0 times").click();
  await page.getByText("Rung 1 times").waitFor();
  await eventually("the write", () => cli(node.data, "get", "state:bell").value === 1);
  cli(node.data, "set", "state:bell", "7");
  await page.getByText("Rung 7 times").waitFor();
});
