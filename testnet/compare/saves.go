package main

import (
	"path/filepath"
	"time"
)

// loadSave gives each step a process that has just started, so that its peak memory is that step's.
func loadSave(t *trial) figures {
	n, f := t.size(1_000_000), figures{}
	dir := t.preparedRoom("saved", n, 1, func(g game) {
		g.fill(n, under(roomWide))
		g.call("save.create", params{"name": "before"}, nil)
		g.fill(n, under(roomWide))
	})[0]
	var result struct {
		Path    string `json:"path"`
		Keys    int    `json:"keys"`
		Written int    `json:"written"`
	}
	step := func(name, dir, method string, with params) {
		node := t.runNode(dir)
		stop, began := node.profile(name), time.Now()
		node.tool.call(method, with, &result)
		f[name+"S"] = time.Since(began).Seconds()
		t.awaitIdle(node) // the store's compactions count too
		f[name] = node.peakResident()
		stop()
		node.stop()
	}
	step("save", dir, "save.create", params{"room": roomName, "name": "after"})
	t.wantCount("the save", result.Keys, n)
	before := filepath.Join(filepath.Dir(result.Path), "before"+filepath.Ext(result.Path))
	step("new", t.tempDir(), "save.load", params{"path": before, "as_new": true})
	t.wantCount("the new room", result.Written, n)
	step("back", dir, "save.load", params{"room": roomName, "path": before})
	t.wantCount("the rollback", result.Written, n)
	return f
}
