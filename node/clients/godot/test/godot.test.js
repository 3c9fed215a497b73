// Boots Godot once, and has it run each test_ function of suite/*_test.gd against real nodes.
// WORLDNODE_GODOT_ONLY picks them by a pattern, and WORLDNODE_SCREENSHOTS names a folder for pictures.
import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { join } from "node:path";
import { test } from "node:test";
import { binary, folder } from "../../../../testnet/js/harness.js";
import { startGodot } from "./engine.js";
import { favours, serve } from "./helpdesk.js";
import { projectFiles } from "./project.js";

test("the addon in Godot", { timeout: 900_000 }, async (t) => {
  binary();
  const files = projectFiles();
  const desk = favours(t);
  const events = new EventEmitter();
  const address = await serve(t, (socket) => {
    socket.on("message", async (text) => {
      const { id, name, args } = JSON.parse(text);
      if (name === "report") {
        events.emit("report", args[0], socket);
      } else {
        socket.send(JSON.stringify({ id, result: await desk[name](...args) }));
      }
    });
  });

  let complaints = [];
  const booted = once(events, "report");
  const godot = await startGodot(t, files, [address], (line) => {
    if (/^(USER )?(SCRIPT |SHADER )?(ERROR|WARNING)/.test(line)) {
      complaints.push(line);
    } else if (complaints.length > 0 && /^\s+at:/.test(line)) {
      complaints.push(`${complaints.pop()} ${line.trim()}`);
    }
    if (line === "end of test") {
      events.emit("logged");
    }
    if (line.includes("Failed to load script")) {
      setTimeout(() => events.emit("broken"), 500);
    }
  });
  if (!godot) {
    return;
  }
  desk.screenshot = (name) => godot.screenshot?.(join(process.env.WORLDNODE_SCREENSHOTS ?? folder(), `${name}.png`)).then(() => null);
  const ended = Promise.race([godot.ended, once(events, "broken")]);
  const unlessEnded = async (report) => {
    const result = await Promise.race([report, ended.then(() => undefined)]);
    assert.ok(result, `Godot cannot go on:\n${complaints.join("\n")}`);
    return result;
  };
  let [build, socket] = await unlessEnded(booted);
  t.diagnostic(build);

  const run = async (script, method, tidy = desk.tidy) => {
    const reported = Promise.all([once(events, "report"), once(events, "logged")]);
    socket.send(JSON.stringify({ script, method }));
    const [[{ checks, failures, expected }]] = await unlessEnded(reported);
    await tidy();
    const heard = complaints;
    complaints = [];
    assert.deepEqual([...failures, ...heard.filter((line) => !expected.some((text) => line.includes(text)))], []);
    assert.deepEqual(expected.filter((text) => !heard.some((line) => line.includes(text))), [], "these were never logged");
    assert.ok(checks > 0, "it checked nothing");
  };
  const only = new RegExp(process.env.WORLDNODE_GODOT_ONLY ?? "");
  for (const [path, text] of [...files].filter(([path]) => path.endsWith("_test.gd")).sort()) {
    for (const [, method] of text.matchAll(/^func (test_\w+)/gm)) {
      if (only.test(`${path} ${method}`)) {
        await t.test(method.slice(5).replaceAll("_", " "), () => run(`res://${path}`, method));
      }
    }
  }
  if (only.test("test/suite/guest_test.gd reload")) {
    await t.test("a guest is where it was after a reload of the whole game", async () => {
      await run("res://test/suite/guest_test.gd", "before_a_reload", () => {});
      const rebooted = once(events, "report");
      await godot.restart("the last map");
      [, socket] = await unlessEnded(rebooted);
      await run("res://test/suite/guest_test.gd", "after_a_reload");
    });
  }
});

// A release build of Godot has no warnings, so this one is looked for in the text.
test("every declaration has a type", () => {
  const untyped = [];
  for (const [path, text] of [...projectFiles()].filter(([path]) => path.endsWith(".gd"))) {
    text.split("\n").forEach((line, index) => {
      const code = line.replace(/"(\\.|[^"\\])*"/g, '""').replace(/#.*/, "");
      const signatures = [...code.matchAll(/\b(func ?\w*|signal \w+)\(((?:[^()]|\([^()]*\))*)\)( ->)?/g)];
      const bare = signatures.some(([, kind, parameters, arrow]) => {
        const each = parameters.replace(/\[.*?\]|\(.*?\)/g, "").split(",").filter(Boolean);
        return (kind.startsWith("func") && !arrow) || each.some((parameter) => !/^\s*\w+:/.test(parameter));
      });
      if (bare || /\b(var|const|for) \w+\b(?!:| :=)/.test(code)) {
        untyped.push(`${path}:${index + 1}: ${line.trim()}`);
      }
    });
  }
  assert.deepEqual(untyped, []);
});

// As a type, a game's class_name or autoload wins over a script's own constant or inner class of that name.
test("the addon's types have names that a game's do not", () => {
  const scripts = [...projectFiles()].filter(([path]) => path.startsWith("addons/"));
  const names = scripts.flatMap(([, text]) => [...text.matchAll(/^(?:const (\w+) := preload|class(?:_name)? (\w+))/gm)]);
  assert.ok(names.length > 0);
  assert.deepEqual(names.map((match) => match[1] ?? match[2]).filter((name) => !/^(_|World)/.test(name)), []);
});
