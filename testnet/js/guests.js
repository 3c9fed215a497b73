// A real host that serves guests, behind a line that a test can watch and break.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { cli, startNode } from "./harness.js";

/** Starts a host of the room Castle until the test ends. Its `address` is that of the line, and so outlasts a restart. */
export async function startGuestHost(t) {
  const sockets = new Set();
  let port; // undefined while the host is stopped, when any other program may have its port
  const host = {
    /** Its ready line, with `data` and `stop`. */
    node: undefined,
    address: "",
    /** How many connections have been made to it. */
    dials: 0,
    /** Starts it on its last folder, or on another. */
    async start(data = host.node?.data) {
      host.node = await startNode(t, { command: "host", data, args: ["--room", "Castle", "--guests", "127.0.0.1:0", "--log-level", "error"] });
      port = Number(new URL(host.node.guests).port);
    },
    stop(signal = "SIGKILL") {
      port = undefined;
      return host.node.stop(signal);
    },
    cli: (...args) => cli(host.node.data, ...args),
    invite: (...flags) => host.cli("invite", "--room", "Castle", ...flags).invite,
    /** Has the connections so far carry nothing more, and closes none of them. */
    freeze: () => sockets.forEach((socket) => socket.unpipe().removeAllListeners("close").resume()),
  };
  await host.start();

  const line = createServer({ noDelay: true }, (near) => {
    host.dials++;
    if (!port) {
      return near.destroy();
    }
    const far = connect({ host: "127.0.0.1", port, noDelay: true });
    for (const [from, to] of [[near, far], [far, near]]) {
      sockets.add(from);
      from.on("error", () => {}).on("close", () => to.end()).pipe(to);
    }
  });
  await once(line.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    line.close();
    sockets.forEach((socket) => socket.destroy());
  });
  host.address = `ws://127.0.0.1:${line.address().port}/v1`;
  return host;
}
