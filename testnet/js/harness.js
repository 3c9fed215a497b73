// Real nodes and a real browser, for the tests that are written in JavaScript.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { accessSync, constants, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const root = fileURLToPath(new URL("../..", import.meta.url));

// It is long, because it only matters when a test fails.
const waitTimeout = 120_000;

const scratch = mkdtempSync(join(tmpdir(), "worldnode-js-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

/** Returns a new, empty folder, which goes when the process does. */
export function folder() {
  return mkdtempSync(join(scratch, "dir-"));
}

let built = process.env.WORLDNODE_TEST_BINARY;

/** Returns the path of the worldnode binary, which it builds unless WORLDNODE_TEST_BINARY names one. */
export function binary() {
  if (!built) {
    const path = join(scratch, process.platform === "win32" ? "worldnode.exe" : "worldnode");
    execFileSync("go", ["build", "-o", path, "./cmd/worldnode"], { cwd: root, stdio: "inherit" });
    built = path;
  }
  return built;
}

/** Runs a command on a data folder, and returns what it prints as JSON. */
export function cli(data, ...args) {
  return JSON.parse(execFileSync(binary(), [...args, "--data", data, "--loopback", "--json"], { encoding: "utf8", maxBuffer: 1 << 28 }));
}

/** Starts `run` or `host` on loopback until the test ends, and returns its ready line with `data` and `stop(signal)`. */
export async function startNode(t, { command = "run", data = folder(), args = [] } = {}) {
  const flags = ["--data", data, "--loopback", "--json", "--log-level", "warn", "--parent-pid", String(process.pid)];
  const child = spawn(binary(), [command, ...flags, ...args], { stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const stop = async (signal = "SIGTERM") => {
    child.kill(signal);
    await exited;
  };
  t.after(() => stop());
  for await (const line of createInterface(child.stdout)) {
    return { ...JSON.parse(line), data, stop };
  }
  throw new Error(`worldnode ${command} ended before it was ready`);
}

/** Returns the first of these programs that is on the PATH, or undefined. */
export function findProgram(...names) {
  const paths = names.flatMap((name) => (process.env.PATH ?? "").split(delimiter).map((dir) => join(dir, name)));
  return paths.find((path) => {
    try {
      accessSync(path, constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

/** Starts headless Chromium until the test ends. Without one it skips the test and returns undefined, or with WORLDNODE_NO_SKIP=1 fails. */
export async function startBrowser(t, args = []) {
  const executablePath = process.env.CHROMIUM ?? findProgram("chromium", "chromium-browser", "google-chrome");
  if (!executablePath) {
    const why = "there is no Chromium on the PATH, and CHROMIUM names none";
    if (process.env.WORLDNODE_NO_SKIP === "1") {
      throw new Error(why);
    }
    t.skip(why);
    return undefined;
  }
  const quiet = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  const browser = await chromium.launch({ executablePath, args: [...quiet, ...args] });
  t.after(() => browser.close());
  return browser;
}

/** Returns the first result of check that is truthy. A check that throws is tried again too. */
export async function eventually(what, check) {
  let cause;
  for (const deadline = Date.now() + waitTimeout; Date.now() < deadline; await sleep(10)) {
    try {
      const result = await check();
      if (result) {
        return result;
      }
    } catch (error) {
      cause = error;
    }
  }
  throw new Error(`gave up waiting for ${what}`, { cause });
}

/** Returns the code of each of a page's blocks in a language. */
export function codeBlocks(page, language) {
  return [...page.matchAll(/^```(\w*)\r?\n(.*?)^```/gms)].filter(([, tag]) => tag === language).map(([, , code]) => code);
}
