package main

import (
	"archive/zip"
	"bytes"
	"debug/macho"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	modzip "golang.org/x/mod/zip"

	"github.com/worldnode/worldnode/testnet/testenv"
)

func inClone(t *testing.T) {
	t.Chdir("../../..")
	if out, err := exec.Command("git", "ls-files", "--error-unmatch", "go.mod").CombinedOutput(); err != nil {
		testenv.Skip(t, "this needs git and a clone: %v %s", err, out)
	}
}

func packedAddon(t *testing.T, builds map[string]build) *zip.ReadCloser {
	inClone(t)
	r := &release{scratch: t.TempDir(), version: "1.2.3", time: time.Unix(1e9, 0), builds: builds}
	if err := r.packAddon(); err != nil {
		t.Fatal(err)
	}
	archive, err := zip.OpenReader(r.staged("worldnode-godot-1.2.3.zip"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { archive.Close() })
	return archive
}

func TestTheAddonUnpacksIntoAProject(t *testing.T) {
	archive := packedAddon(t, nil)
	seen := map[string]bool{"./": true}
	for i, f := range archive.File {
		if seen[f.Name] = true; !seen[path.Dir(path.Clean(f.Name))+"/"] || i > 0 && !strings.HasPrefix(f.Name, "addons/worldnode/") {
			t.Errorf("%s is outside the addon, or ahead of its folder", f.Name)
		}
	}
	for name, want := range map[string]string{"plugin.cfg": "\nversion=\"1.2.3\"\n", "game_state.gd": "func set_state(", "LICENSE": "MIT"} {
		if got, err := fs.ReadFile(archive, "addons/worldnode/"+name); !strings.Contains(string(got), want) {
			t.Errorf("%s lacks %q: %v", name, want, err)
		}
	}
}

// macProgram returns the header of a program with no load commands, and filler of an awkward length.
func macProgram(cpu macho.Cpu) []byte {
	header, _ := binary.Append(nil, binary.LittleEndian, macho.FileHeader{Magic: macho.Magic64, Cpu: cpu, SubCpu: 3, Type: macho.TypeExec})
	return append(header, bytes.Repeat([]byte(cpu.String()), 2501)...)
}

func TestTheAddonHasABinaryForEachExport(t *testing.T) {
	built := func(name string, data []byte) build { return build{file{name: name, data: data}, []byte("licences")} }
	archive := packedAddon(t, map[string]build{
		"linux-arm64":   built("worldnode", []byte("for Linux")),
		"windows-amd64": built("worldnode.exe", []byte("for Windows")),
		"darwin-amd64":  built("worldnode", macProgram(macho.CpuAmd64)),
		"darwin-arm64":  built("worldnode", macProgram(macho.CpuArm64)),
	})
	const bin = "addons/worldnode/bin/"
	var got []string
	for _, f := range archive.File {
		if name, within := strings.CutPrefix(f.Name, bin); within && !f.Mode().IsDir() {
			got = append(got, fmt.Sprintf("%s %o", name, f.Mode()))
		}
	}
	want := []string{
		"darwin-universal/NOTICES.txt 644", "darwin-universal/worldnode 755", "linux-arm64/NOTICES.txt 644",
		"linux-arm64/worldnode 755", "windows-amd64/NOTICES.txt 644", "windows-amd64/worldnode.exe 755",
	}
	if !slices.Equal(got, want) {
		t.Fatalf("it has %q, want %q", got, want)
	}

	joined, _ := fs.ReadFile(archive, bin+"darwin-universal/worldnode")
	fat, err := macho.NewFatFile(bytes.NewReader(joined))
	if err != nil || len(fat.Arches) != 2 {
		t.Fatalf("the universal binary is %+v: %v", fat, err)
	}
	for i, cpu := range []macho.Cpu{macho.CpuAmd64, macho.CpuArm64} {
		slice := fat.Arches[i].FatArchHeader
		if slice.Cpu != cpu || slice.SubCpu != 3 || slice.Offset%(16<<10) != 0 || !bytes.Equal(joined[slice.Offset:][:slice.Size], macProgram(cpu)) {
			t.Errorf("slice %+v is not the program for %v, on a page of its own", slice, cpu)
		}
	}
}

// `go install` gets the module as a zip of the tracked files, with rules of its own.
func TestTheModuleCanBeInstalledFromItsRepository(t *testing.T) {
	inClone(t)
	tracked, err := readTracked("", "", ".")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, f := range tracked {
		if err := write(path.Join(dir, f.name), f.data); err != nil {
			t.Fatal(err)
		}
		if text := string(f.data); f.name == "go.mod" && (strings.Contains(text, "\nreplace") || strings.Contains(text, "\nexclude")) {
			t.Error("go install refuses a go.mod that replaces or excludes")
		}
	}
	if _, err := modzip.CheckDir(dir); err != nil {
		t.Error(err)
	}
	// This fails if a package or an embedded file is not tracked.
	if _, err := output(nil, "go", "-C", dir, "list", "-deps", command); err != nil {
		t.Error(err)
	}
}

func TestEveryModuleInTheBinaryHasALicence(t *testing.T) {
	inClone(t)
	text, err := noticesFor(nil)
	for _, want := range []string{"==== Go: LICENSE", "==== github.com/libp2p/go-libp2p@", "Apache License"} {
		if !strings.Contains(string(text), want) {
			t.Errorf("the notices lack %q: %v", want, err)
		}
	}
}
