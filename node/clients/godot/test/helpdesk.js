// What the suite in Godot asks the test to do for it, since a web build has no processes or real files.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { WebSocketServer } from "ws";
import { startGuestHost } from "../../../../testnet/js/guests.js";
import { binary, cli, folder, startNode } from "../../../../testnet/js/harness.js";

const platform = `${process.platform.replace("win32", "windows")}-${process.arch.replace("x64", "amd64")}`;

/** Serves WebSockets on loopback until the test ends, and returns the address. */
export async function serve(t, onConnection) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 }).on("connection", onConnection);
  await once(server, "listening");
  t.after(() => {
    server.clients.forEach((client) => client.terminate());
    server.close();
  });
  return `ws://127.0.0.1:${server.address().port}/v1`;
}

/** Returns the favours by name, and `tidy`, which ends all that they have started. */
export function favours(t) {
  const nodes = new Map();
  const children = new Map();
  let guestHost;
  const signal = async (pid, name) => {
    const child = children.get(pid);
    if (child.exitCode === null && child.signalCode === null) {
      child.kill(name);
      await once(child, "exit");
    }
  };
  const tidy = async () => {
    await Promise.all([...nodes.values()].map((node) => node.stop("SIGKILL")));
    await Promise.all([...children.keys()].map((pid) => signal(pid, "SIGKILL")));
    await guestHost?.stop();
    nodes.clear();
  };
  t.after(tidy);
  return {
    tidy,
    async start(name) {
      const [command, ...flags] = name === "host" ? ["host", "--room", "Castle"] : ["run"];
      nodes.set(name, await startNode(t, { command, data: nodes.get(name)?.data, args: [...flags, "--name", name, "--log-level", "error"] }));
      return nodes.get(name);
    },
    stop: (name) => nodes.get(name).stop("SIGKILL"),
    cli: (name, ...args) => cli(nodes.get(name).data, ...args),
    guest_host: async () => (guestHost = await startGuestHost(t)).address,
    guest_host_status: () => guestHost.node,
    guest_address: () => guestHost.address,
    on_guest_host: (method, ...args) => guestHost[method](...args),
    dials: () => guestHost.dials,
    newer_node: () => serve(t, (socket) => socket.send('{"jsonrpc":"2.0","method":"hello","params":{"protocol":2}}')),
    machine: () => ({ binary: binary(), folder: folder(), pid: process.pid, platform }),
    head_of_binary: () => readFileSync(binary()).subarray(0, 1024).toString("base64"),
    spawn(args) {
      const child = spawn(binary(), [...args, "--loopback"], { stdio: "ignore" });
      children.set(child.pid, child);
      return child.pid;
    },
    is_running: (pid) => children.get(pid).exitCode === null && children.get(pid).signalCode === null,
    kill: (pid) => signal(pid, "SIGKILL"),
    read(path) {
      try {
        return readFileSync(path, "utf8");
      } catch (error) {
        if (error.code === "ENOENT") {
          return ""; // as Godot does. A node may remove its status file at any moment
        }
        throw error;
      }
    },
    remove: (path) => rmSync(path, { force: true }),
    write(path, text) {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
    },
  };
}
