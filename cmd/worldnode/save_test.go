package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestSaveListLoadAndDelete(t *testing.T) {
	withAndWithoutNode(t, func(t *testing.T, f folder, _ bool) {
		f.ok("set", "world:sky:time", "dusk", "--map", "cave")
		saved := decode[saveInfo](t, f.ok("save", "create", "Day 1", "--json"))
		equal(t, "the keys saved", saved.Keys, 1)
		contains(t, f.ok("save", "list"), "Day 1", filepath.Dir(saved.Path))
		equal(t, "the list", decode[saveList](t, f.ok("save", "list", "--json")).Saves[0], saved)
		contains(t, f.ok("__complete", "save", "delete", ""), "Day 1")
		f.refuses("invalid", "cannot hold", "save", "create", "../x")
		f.refuses("not_found", `"Day 2"`, "save", "load", "Day 2")

		f.ok("set", "world:sky:time", "noon", "--map", "cave")
		f.ok("set", "state:new", "1")
		contains(t, f.ok("save", "load", "day 1"), "wrote 1 key, erased 1")
		equal(t, "the value", f.ok("get", "world:sky:time", "--map", "cave"), "\"dusk\"\n")

		contains(t, f.ok("save", "load", "Day 1", "--as-new"), `"Castle 2"`)
		f.ok("set", "state:mine", "1")
		f.refuses("invalid", "--room", "save", "load", saved.Path)
		equal(t, "erased", decode[loaded](t, f.ok("save", "load", saved.Path, "--room", "Castle 2", "--json")).Erased, 1)

		f.ok("save", "delete", "Day 1", "--room", "Castle")
		absent(t, saved.Path)
	})
}

func TestAnExportLoadsAgain(t *testing.T) {
	withAndWithoutNode(t, func(t *testing.T, f folder, _ bool) {
		const exact = `{"a":[1.0,-0.0,null],"b":{"$i64":"9007199254740993"}}`
		f.ok("set", "state:x", exact)
		cid := strings.TrimSpace(f.command("blob", "put", "-", "--key", "world:assets:a").input("a tree").exits(exitOK).stdout.String())
		path := filepath.Join(t.TempDir(), "the castle.jsonl")
		equal(t, "the report", decode[exportReport](t, f.ok("export", path, "--json")), exportReport{File: path, Keys: 2, Blobs: 1})
		text := f.ok("export")
		contains(t, text, `"value":`+exact)
		equal(t, "the saves left behind", len(decode[saveList](t, f.ok("save", "list", "--json")).Saves), 0)
		f.refuses("invalid", "save load", "import", path)

		saved := decode[saveInfo](t, f.ok("save", "create", "s", "--json"))
		other := newFolder(t)
		equal(t, "a save's export", other.ok("export", "--from", saved.Path), f.ok("export", "--from", "S"))
		f.refuses("invalid", "--from", "export", saved.Path)
		other.refuses("not_found", "--as-new", "save", "load", path)
		absent(t, other.dir)

		edited := "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n\r\n") + `{"key": "state:y", "value": 2}`
		other.command("save", "load", "-", "--as-new", "--room-name", "Copy").input(edited).exits(exitOK).prints(`"Copy", with 3 keys`)
		equal(t, "the value", other.ok("get", "state:x"), exact+"\n")
		equal(t, "the blob", other.ok("blob", "get", cid), "a tree")
		other.command("save", "load", "-", "--as-new", "--json").input(text+`{"key": "state:y"}`).exits(exitFailed).failure("invalid", "line 6")
	})
}

func TestSavingFetchesWhatTheFolderLacks(t *testing.T) {
	t.Parallel()
	holder, f := newFolder(t), newFolder(t)
	host, status := holder.serve("host", "--room", "Castle")
	put := func(text string) {
		holder.command("blob", "put", "-", "--key", "world:assets:"+text).input(text).exits(exitOK)
	}
	put("tree")
	f.ok("join", status.Invite)
	equal(t, "the blobs saved", decode[saveInfo](t, f.ok("save", "create", "s", "--partial", "--json")).Blobs, 1)

	put("rock")
	f.command("watch", "world:assets:").start().prints("rock").signal(syscall.SIGTERM).exits(exitOK)
	host.signal(syscall.SIGTERM).exits(exitOK)
	f.refuses("not_ready", "with --partial", "save", "create", "s")
	f.command("save", "create", "s", "--partial").exits(exitOK).notes("lacks 1 linked blob")
}

func TestAHostSavesOnASchedule(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.command("host", "--save-keep", "3").exits(exitUsage).notes("--save-every")
	host, _ := f.serve("host", "--save-every", "1s", "--save-keep", "2")
	host.notes("keys=0")
	f.ok("save", "create", "mine")
	for _, n := range []string{"1", "2"} {
		f.ok("set", "state:"+n, n)
		host.notes("keys=" + n)
	}
	saves := decode[saveList](t, f.ok("save", "list", "--json")).Saves
	if len(saves) != 3 || saves[0].Keys != 2 || !saves[1].Scheduled || saves[2].Name != "mine" {
		t.Errorf("the saves are %+v", saves)
	}
	host.signal(syscall.SIGTERM).exits(exitOK)
}

func TestRunWithStarterContent(t *testing.T) {
	t.Parallel()
	// The manual's example is the starter.
	_, example, _ := strings.Cut(readFile(t, "../../docs/guides/saves.md"), "```json\n")
	example, _, _ = strings.Cut(example, "```")
	f, path := newFolder(t), tempFile(t, example)
	f.refuses("not_found", "--starter", "run", "--starter", path+".missing")
	absent(t, f.dir)
	run, _ := f.serve("run", "--starter", path)
	equal(t, "the value", f.ok("get", "world:sky:time"), "\"dusk\"\n")
	equal(t, "the blob", f.ok("blob", "get", "bafkreiepinbumzepnoln7co5vea4kf3lcctnqolb3u6bvsellgznymt2uq"), "hi")
	run.signal(syscall.SIGTERM).exits(exitOK)

	if err := os.WriteFile(path, []byte(strings.Replace(example, `"dusk"`, "dusk", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	f.refuses("invalid", "line 2", "run", "--starter", path)
}
