package main

import (
	"archive/tar"
	"compress/gzip"
	"debug/macho"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/testnet/testenv"
)

func must[T any](result T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
}

func needsDotnet(t *testing.T) {
	if _, err := exec.LookPath("dotnet"); err != nil {
		testenv.Skip(t, "this needs the .NET SDK: %v", err)
	}
}

// guideBlocks returns the code of the C# guide in one language, apart into what is for Unity and what is not.
func guideBlocks(t *testing.T, language string) (plain, unity []string) {
	guide := must(os.ReadFile("docs/guides/csharp.md"))(t)
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		if strings.Contains(block[1], "using UnityEngine;") {
			unity = append(unity, block[1])
		} else {
			plain = append(plain, block[1])
		}
	}
	return plain, unity
}

func TestAFreshProjectInstallsTheNuGetPackageAndRunsTheGuide(t *testing.T) {
	testenv.Long(t)
	needsDotnet(t)
	inClone(t)
	r := &release{scratch: t.TempDir(), version: "1.2.3-rc.1+dirty", time: time.Unix(1e9, 0)}
	node := filepath.Join(r.scratch, "worldnode")
	if runtime.GOOS == "windows" {
		node += ".exe"
	}
	must(output(nil, "go", "build", "-ldflags=-s -w", "-o", node, command))(t)
	r.builds = map[string]build{runtime.GOOS + "-" + runtime.GOARCH: {file{name: filepath.Base(node), data: must(os.ReadFile(node))(t)}, []byte("licences")}}
	if err := r.packNuGet(); err != nil {
		t.Fatal(err)
	}

	// The reader has a home of its own, and no source of packages but the release's folder.
	home := t.TempDir()
	env := slices.Concat(os.Environ(), testenv.QuietDotnet, []string{"HOME=" + home, "USERPROFILE=" + home, "NUGET_PACKAGES=" + filepath.Join(home, "packages"), "WORLDNODE_BINARY="})
	if err := write(filepath.Join(home, "nuget.config"), must(os.ReadFile(csharpDir+"nuget.config"))(t)); err != nil {
		t.Fatal(err)
	}
	commands, _ := guideBlocks(t, "sh")
	program, _ := guideBlocks(t, "csharp")
	printed, _ := guideBlocks(t, "text")
	game := filepath.Join(home, "Castle")
	if err := os.Mkdir(game, 0o755); err != nil {
		t.Fatal(err)
	}
	const unused = "#pragma warning disable CS8321\n" // the guest's function is compiled, but not called
	var got []byte
	for line := range strings.Lines(strings.Join(commands, "")) {
		words := strings.Fields(line)
		if i := slices.Index(words, "path/to/release"); i >= 0 {
			words[i] = r.staged("")
		}
		if words[1] == "run" {
			if err := write(filepath.Join(game, "Program.cs"), []byte(unused+strings.Join(program, "\n"))); err != nil {
				t.Fatal(err)
			}
		}
		cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
		cmd.Dir, cmd.Env = game, env
		var err error
		if got, err = cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", line, err, got)
		}
	}
	if strings.ReplaceAll(string(got), "\r", "") != printed[0] {
		t.Errorf("the guide's program printed\n%s\nand not\n%s", got, printed[0])
	}
	if shipped, _ := filepath.Glob(filepath.Join(game, "bin", "Debug", "*", "worldnode*")); len(shipped) != 2 {
		t.Errorf("beside the game are %q, and not the node and its notices", shipped)
	}
}

// unpackedUnity returns the folder into which it has unpacked the Unity package, and the names of its entries.
func unpackedUnity(t *testing.T, builds map[string]build) (dir string, names []string) {
	inClone(t)
	r := &release{scratch: t.TempDir(), version: "1.2.3", time: time.Unix(1e9, 0), builds: builds}
	if err := r.packUnity(); err != nil {
		t.Fatal(err)
	}
	packed := must(os.Open(r.staged("worldnode-unity-1.2.3.tgz")))(t)
	defer packed.Close()
	dir = t.TempDir()
	for archive := tar.NewReader(must(gzip.NewReader(packed))(t)); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return filepath.Join(dir, "package"), names[1:]
		}
		if err == nil && entry.Typeflag == tar.TypeReg {
			err = write(filepath.Join(dir, entry.Name), must(io.ReadAll(archive))(t))
		}
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, strings.TrimSuffix(strings.TrimPrefix(entry.Name, "package/"), "/"))
	}
}

func TestTheUnityPackageHasAMetaForEachAssetAndANodeForEachSystem(t *testing.T) {
	built := func(name string, data []byte) build { return build{file{name: name, data: data}, []byte("licences")} }
	dir, names := unpackedUnity(t, map[string]build{
		"linux-amd64": built("worldnode", nil), "linux-arm64": built("worldnode", nil), "windows-amd64": built("worldnode.exe", nil),
		"darwin-amd64": built("worldnode", macProgram(macho.CpuAmd64)), "darwin-arm64": built("worldnode", macProgram(macho.CpuArm64)),
	})
	read := func(name string) string { return string(must(os.ReadFile(filepath.Join(dir, name)))(t)) }
	metas := map[string]bool{}
	var nodes []string
	for _, name := range names {
		switch {
		case strings.HasPrefix(filepath.Base(name), "worldnode"):
			nodes = append(nodes, name)
		case strings.HasPrefix(name, "Binaries~") || strings.HasSuffix(name, ".meta"):
		case metas[read(name+".meta")]:
			t.Errorf("%s has another's GUID", name)
		default:
			metas[read(name+".meta")] = true
		}
	}
	if want := []string{"Binaries~/darwin-universal/worldnode", "Binaries~/linux-amd64/worldnode", "Binaries~/windows-amd64/worldnode.exe"}; !slices.Equal(nodes, want) {
		t.Errorf("it has %q, want %q", nodes, want)
	}
	// A game's scenes would lose a component whose GUID changed.
	for name, want := range map[string]string{
		"package.json": `"version": "1.2.3"`, "Runtime/Worldnode.asmdef": `"name": "Worldnode"`, "Editor.meta": "folderAsset: yes",
		"Runtime/WorldNode.cs.meta": "guid: b767e3778a65daf16100313233a135b7", "Runtime/WorldTransform.cs.meta": "guid: af9f8b1158f0346cb6b3990cabb23dcf",
	} {
		if !strings.Contains(read(name), want) {
			t.Errorf("%s lacks %q:\n%s", name, want, read(name))
		}
	}
}

// The tests in C# run the components, as the editor has them. This is a player's build, with the guide's script.
func TestTheUnityPackageCompilesForAPlayerAgainstStandIns(t *testing.T) {
	testenv.Long(t)
	needsDotnet(t)
	dir, names := unpackedUnity(t, nil)
	sdks := regexp.MustCompile(`(?m)^(\S+) \[(.*)\]`).FindAllStringSubmatch(must(output(testenv.QuietDotnet, "dotnet", "--list-sdks"))(t), -1)
	if len(sdks) == 0 {
		testenv.Skip(t, "dotnet has no SDK")
	}
	sdk := filepath.Join(sdks[len(sdks)-1][2], sdks[len(sdks)-1][1])
	_, scripts := guideBlocks(t, "csharp")
	script := filepath.Join(dir, "Guide.cs")
	if err := write(script, []byte("#nullable disable\n"+scripts[0])); err != nil {
		t.Fatal(err)
	}
	args := []string{
		filepath.Join(sdk, "Roslyn", "bincore", "csc.dll"), "-target:library", "-out:" + filepath.Join(dir, "Game.dll"), "-langversion:9", "-warnaserror",
		"-define:ENABLE_IL2CPP", "-reference:" + filepath.Join(sdk, "ref", "netstandard.dll"), "@" + filepath.Join(dir, "Runtime", "csc.rsp"),
		filepath.FromSlash(csharpDir + "test/UnityStandIns.cs"), script,
	}
	for _, name := range names {
		if strings.HasPrefix(name, "Runtime/") && strings.HasSuffix(name, ".cs") {
			args = append(args, filepath.Join(dir, name))
		}
	}
	must(output(testenv.QuietDotnet, "dotnet", args...))(t)
}

func TestAReleaseWithoutTheDotnetSDKIsRefusedAtOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("PATH", "")
	if err := write(compiler, nil); err != nil {
		t.Fatal(err)
	}
	if err := check("dist", []string{"linux/amd64"}); err == nil || !strings.Contains(err.Error(), "needs the .NET SDK") {
		t.Errorf("it says %v", err)
	}
}
