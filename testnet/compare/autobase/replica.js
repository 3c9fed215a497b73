// One replica of an Autobase with a Hyperbee view. It takes orders on stdin and answers on stdout, in lines of JSON.
//
// Where there was a choice, it is the one that favours Autobase:
// - The writer is the only indexer and the reader does not write, so nothing waits for a quorum or is reordered.
// - apply puts all its nodes in one Hyperbee batch, and appends that are made together go as one array.
// - Nodes and values are binary, and only the link is encrypted.
// - fastForward is on, so a joiner takes the signed view instead of applying every node. It fetches the view's
//   blocks as one range, where a plain read stream would ask for them one by one.
// - ackInterval is the README's. A lone indexer needs no acks.
// It does not sync to disk before it answers.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import readline from "node:readline";
import Autobase from "autobase";
import Corestore from "corestore";
import Hyperbee from "hyperbee";

const valueSize = 100;
// A joiner fast-forwards only past 16 or more appends, so larger batches would deny it that at a small scale.
const fillBatch = 100;

let base;
let waiting = [];

const say = (answer) => process.stdout.write(JSON.stringify(answer) + "\n");
const nodeFor = (key) => Buffer.concat([randomBytes(valueSize), Buffer.from(key)]);

// allowBackup lets it open a copy of a prepared folder.
async function openBase(dir, key) {
  base = new Autobase(new Corestore(dir, { allowBackup: true }), key, {
    ackInterval: 1000,
    fastForward: true,
    open: (store) => new Hyperbee(store.get("view"), { keyEncoding: "utf-8", valueEncoding: "binary", extension: false }),
    async apply(nodes, view) {
      const batch = view.batch({ update: false });
      for (const { value } of nodes) await batch.put(value.toString("utf-8", valueSize), value.subarray(0, valueSize));
      await batch.flush();
    },
  });
  await base.ready();
}

function replicate(socket, isInitiator) {
  const stream = base.replicate(isInitiator);
  socket.setNoDelay(true);
  // Either side is stopped without notice when its workload is over.
  socket.on("error", () => stream.destroy());
  stream.on("error", () => socket.destroy());
  socket.pipe(stream).pipe(socket);
}

// viewPast waits until the view has more than this many blocks: a header, and then one for each put.
async function viewPast(blocks) {
  while (base.view.core.length <= blocks) await once(base, "update");
}

function checked({ key, value }) {
  if (value.length !== valueSize) throw new Error(`${key} has ${value.length} bytes`);
  return key;
}

async function appendWaiting() {
  const keys = waiting;
  waiting = [];
  await base.append(keys.map(nodeFor));
  keys.forEach(say);
}

const orders = {
  // serve opens or creates a base, and answers with how to join it.
  async serve({ dir }) {
    await openBase(dir, null);
    await base.update();
    const server = net.createServer((socket) => replicate(socket, false)).listen(0, "127.0.0.1");
    await once(server, "listening");
    say({ base: base.key.toString("hex"), port: server.address().port });
  },

  async join({ dir, base: key, port }) {
    await openBase(dir, Buffer.from(key, "hex"));
    const socket = net.connect(port, "127.0.0.1");
    await once(socket, "connect");
    replicate(socket, true);
  },

  // put answers with the key once it is appended, and does not hold up later orders.
  put({ key }) {
    if (waiting.push(key) === 1) setImmediate(appendWaiting);
  },

  async fill({ count }) {
    for (let from = 0; from < count; from += fillBatch) {
      const length = Math.min(fillBatch, count - from);
      await base.append(Array.from({ length }, (_, i) => nodeFor("state:" + String(from + i).padStart(7, "0"))));
    }
    await base.close();
    say("filled");
  },

  // follow says each key whose value it has read, for good.
  async follow() {
    say("following");
    for (let read = 1; ; ) {
      await viewPast(read);
      const end = base.view.core.length;
      const download = base.view.core.download({ start: read, end });
      for await (const entry of base.view.createHistoryStream({ gte: read, lt: end })) say(checked(entry));
      download.destroy();
      read = end;
    }
  },

  // read answers once it has read this many keys. The view shows keys before it holds their blocks.
  async read({ count }) {
    await viewPast(count);
    const download = base.view.core.download({ start: 0, end: base.view.core.length });
    let read = 0;
    for await (const entry of base.view.createReadStream()) if (checked(entry)) read++;
    download.destroy();
    if (read !== count) throw new Error(`read ${read} keys of ${count}`);
    say("read");
  },
};

process.stdin.on("end", () => process.exit());
say("started");
for await (const line of readline.createInterface({ input: process.stdin })) {
  const order = JSON.parse(line);
  await orders[order.do](order);
}
