// Times the mirror at 100,000 keys, against a real node: node node/clients/js/test/bench.js
import { binary, folder, wn } from "./client.js";

async function time(what, times, work) {
  const [began, cpu] = [performance.now(), process.cpuUsage()];
  for (let i = 0; i < times; i++) {
    await work(i);
  }
  const each = (ms) => `${Number((ms / times).toPrecision(2))} ms`;
  console.log(`${what}: ${each(performance.now() - began)}, and ${each(process.cpuUsage(cpu).user / 1000)} of the client's CPU`);
}

const sidecar = await wn.start({ data: folder(), binary: binary(), loopback: true });
const writer = await sidecar.connect({ mirror: [] });
await writer.call("room.enter");
for (let i = 0; i < 100; i++) {
  await writer.batch(Array.from({ length: 1000 }, (_, j) => ({ key: `state:${j}:${i}`, value: { kind: "wall", at: [i, 0.5, j] } })));
}

const world = await sidecar.connect();
await time("load 100,000 keys", 1, () => world.call("room.enter"));
await time("a snapshot in which nothing differs", 3, (i) => world.call("map.enter", { map: `map ${i}` }));
await time("get", 100_000, (i) => world.get(`state:${i % 1000}:7`));
await time("the first keys()", 1, () => world.keys("state:7:"));
await time("keys() that finds 100", 10_000, (i) => world.keys(`state:${i % 1000}:`));
await time("set a new realtime key, then keys()", 2000, (i) => world.set(`player:pos:${i}`, [i, 0.5]).then(() => world.keys("state:7:")));
await sidecar.stop();
