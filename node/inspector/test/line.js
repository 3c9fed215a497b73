// A line to a node that a test can hold up or cut.
import { once } from "node:events";
import { connect, createServer } from "node:net";

/** Chromium logs each attempt to reconnect. */
export const failedDial = /^WebSocket connection to .* failed/;

/** Returns another address for a node, by way of a line. `hold` keeps back all that is sent until `release`, and `cut` ends it until `mend`. */
export async function startLine(t, node) {
  const sockets = new Set();
  let isCut = false;
  const server = createServer((near) => {
    if (isCut) {
      return near.destroy();
    }
    const far = connect(new URL(node.http).port, "127.0.0.1");
    for (const [from, to] of [[near, far], [far, near]]) {
      sockets.add(from);
      from.on("error", () => to.destroy()).pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    isCut = true;
    sockets.forEach((socket) => socket.destroy());
  };
  t.after(() => {
    cut();
    server.close();
  });
  const hold = () => sockets.forEach((socket) => socket.cork());
  const release = () => sockets.forEach((socket) => socket.uncork());
  return { http: `http://127.0.0.1:${server.address().port}`, token: node.token, hold, release, cut, mend: () => (isCut = false) };
}
