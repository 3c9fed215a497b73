// The client on Node: all that a browser has, and ways to start a sidecar or find one by its data folder.
import { type ChildProcess, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { WebSocket } from "ws";
import type { Address } from "./connection.js";
import { WorldError } from "./error.js";
import { folderStorage } from "./folder.js";
import type { GuestOptions } from "./guest.js";
import { type Logic, simulateRoom } from "./simulate.js";
import { connect as connectWith, type Options, type World } from "./world.js";

export * from "./index.js";
export { folderStorage, type Logic };

/** Connects to a running node, or to a host as its guest. The view starts in no room. */
export function connect(options: (Address | GuestOptions) & Options): Promise<World> {
  const guest = "api" in options ? {} : { storage: options.storage ?? folderStorage(join(homedir(), ".worldnode-guest")) };
  return connectWith({ WebSocket, ...options, ...guest });
}

/** Connects to the node that runs on a data folder, and follows it through restarts. */
export async function attach(data: string, options: Options = {}): Promise<World> {
  const path = resolve(data, "status.json");
  const locate = async () => {
    const address = parse<Address>(await readFile(path, "utf8").catch(() => ""));
    if (!address?.api) {
      throw new WorldError("not_found", `no node is running on ${dirname(path)}; start one with \`worldnode run --data\` and that folder`);
    }
    return address;
  };
  return connect({ ...(await locate()), locate, ...options });
}

export interface SimulateOptions extends Pick<Options, "mirror"> {
  /** The host's data folder, and a room's id or name. `worldnode host --exec` gives both, in WORLDNODE_DATA and WORLDNODE_ROOM. */
  data?: string;
  room?: string;
  /** Ends the simulation. */
  signal?: AbortSignal;
}

/** Runs logic for each map that a player is in, as its simulator. It rejects if logic does, or when the host is lost. */
export async function simulate(logic: Logic, options: SimulateOptions = {}): Promise<void> {
  const { data = process.env.WORLDNODE_DATA, room = process.env.WORLDNODE_ROOM, mirror, signal } = options;
  if (!data || !room) {
    throw new WorldError("invalid", "simulate does not know its host; start this program with `worldnode host --exec`, or give the options data and room");
  }
  return simulateRoom((own) => attach(data, { mirror, ...own, reconnect: false }), room, logic, signal);
}

export interface StartOptions {
  /** The node's data folder, which holds its identity and its rooms. Each copy of a game needs its own. Keep it out of what you serve or publish. */
  data: string;
  /** By default $WORLDNODE_BINARY, else a `worldnode` beside the main script, else the one on the PATH. */
  binary?: string;
  /** Keeps the node to this machine. */
  loopback?: boolean;
  /** Uses the last run's port and token again, so that a page which has them can reconnect after a restart. */
  keepAddress?: boolean;
  /** More flags for `worldnode run`. */
  args?: readonly string[];
  /** Gets each line of the node's log. */
  log?: (line: string) => void;
  /** How long the node may take to start, in milliseconds: 60,000 by default. */
  timeout?: number;
}

/** Starts a node that ends when this process does. */
export async function start(options: StartOptions): Promise<Sidecar> {
  const sidecar = new Sidecar(options);
  await sidecar.address();
  return sidecar;
}

/** How long a node may take to stop before it is killed. Its durable writes are on disk either way. */
const stopTimeout = 10_000;

/** A node that this process runs. If it dies, the next client that looks for it starts it again. */
class Sidecar {
  readonly #options: StartOptions;
  readonly #worlds = new Set<World>();
  #run?: { child: ChildProcess; ready: Promise<Address>; ended: Promise<unknown> };
  #stopped = false;

  constructor(options: StartOptions) {
    this.#options = { ...options, data: options.data && resolve(options.data) };
  }

  /** The process's id, while there is one. */
  get pid(): number | undefined {
    return this.#run?.child.pid;
  }

  /** Returns where the node is, to hand to a page. The token gives full control of the node. */
  async address(): Promise<Address> {
    if (this.#stopped) {
      throw new WorldError("closed", "the sidecar has been stopped");
    }
    if (!this.#run) {
      const child = launch(this.#options);
      const ended = new Promise((resolve) => child.once("close", resolve)).then(() => (this.#run = undefined));
      this.#run = { child, ended, ready: readyLine(child, this.#options) };
    }
    return this.#run.ready;
  }

  async connect(options: Options = {}): Promise<World> {
    const world = await connect({ ...(await this.address()), locate: () => this.address(), ...options });
    this.#worlds.add(world);
    world.on("connection", ({ state }) => state === "closed" && this.#worlds.delete(world));
    return world;
  }

  /** Closes the clients that `connect` made, and returns once the node has ended. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#worlds.forEach((world) => world.close());
    const run = this.#run;
    const timer = setTimeout(() => run?.child.kill("SIGKILL"), stopTimeout);
    run?.child.kill();
    await run?.ended;
    clearTimeout(timer);
  }
}

export type { Sidecar };

function launch({ data, binary, loopback, keepAddress, args = [] }: StartOptions): ChildProcess {
  if (!data) {
    throw new WorldError("invalid", "the node needs a data folder; name one with the option data");
  }
  const name = process.platform === "win32" ? "worldnode.exe" : "worldnode";
  const beside = resolve(join(dirname(process.argv[1] ?? "."), name));
  const isFile = process.argv[1] && existsSync(beside) && !existsSync(beside + "/."); // a data folder may have the name too
  const switches = [...(loopback ? ["--loopback"] : []), ...(keepAddress ? ["--keep-address"] : [])];
  const flags = ["--data", data, "--json", "--parent-pid", String(process.pid), ...switches, ...args];
  return spawn(binary || process.env.WORLDNODE_BINARY || (isFile ? beside : name), ["run", ...flags], { stdio: ["ignore", "pipe", "pipe"], windowsHide: true });
}

/** Waits for the ready line. A failure is reported once the process has ended, in the node's own words if it had any. */
function readyLine(child: ChildProcess, { log, timeout = 60_000 }: StartOptions): Promise<Address> {
  const program = JSON.stringify(child.spawnfile);
  let failure: WorldError | undefined;
  let lastLine = "";
  const timer = setTimeout(() => {
    failure = new WorldError("not_ready", `${program} was not ready within ${timeout} ms`);
    child.kill("SIGKILL");
  }, timeout);
  child.on("error", (cause: NodeJS.ErrnoException) => {
    const advice = "install worldnode on the PATH, or give its path as the option binary or in WORLDNODE_BINARY";
    failure = new WorldError(cause.code === "ENOENT" ? "not_found" : "failed", `cannot run ${program} (${cause.code}); ${advice}`, { cause });
  });
  createInterface(child.stderr!).on("line", (line) => {
    const refusal = parse<{ error?: { reason?: string; message?: string } }>(line)?.error;
    failure = refusal?.reason && refusal.message ? new WorldError(refusal.reason, refusal.message) : failure;
    lastLine = line.slice(0, 500);
    log?.(line);
  });
  return new Promise<Address>((resolve, reject) => {
    createInterface(child.stdout!).on("line", (line) => {
      const ready = parse<Address & { ready?: boolean }>(line);
      if (ready?.ready) {
        resolve({ api: ready.api, http: ready.http, token: ready.token });
      }
    });
    child.once("close", (code, signal) => {
      reject(failure ?? new WorldError("failed", `${program} ended (${signal ?? code}) before it was ready${lastLine && ": " + lastLine}`));
    });
  }).finally(() => clearTimeout(timer));
}

function parse<T>(text: string): T | undefined {
  try {
    return JSON.parse(text) as T;
  } catch {
    return undefined;
  }
}
