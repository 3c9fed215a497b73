package main

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const command = "./cmd/worldnode"

// build is one platform's binary, and the licences that go with it.
type build struct {
	program file
	notices []byte
}

func (b build) files(folder string) []file {
	return []file{{name: folder + b.program.name, data: b.program.data, executable: true}, {name: folder + "NOTICES.txt", data: b.notices}}
}

// packBinary makes one platform's archive: the binary, the manual and the licences, in one folder.
func (r *release) packBinary(target string) error {
	system, arch, _ := strings.Cut(target, "/")
	env := []string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + arch}
	program, extension, pack := "worldnode", ".tar.gz", tarOf
	if system == "windows" {
		program, extension, pack = "worldnode.exe", ".zip", zipOf
	}
	path := filepath.Join(r.scratch, program)
	if _, err := output(env, "go", "build", "-trimpath", "-buildvcs=true", "-ldflags=-s -w", "-o", path, command); err != nil {
		return err
	}
	if err := r.takeVersion(path); err != nil {
		return err
	}
	binary, binaryErr := os.ReadFile(path)
	notices, noticesErr := noticesFor(env)
	files, filesErr := readTracked("", "", "README.md", "CHANGELOG.md", "LICENSE", "docs")
	if err := errors.Join(binaryErr, noticesErr, filesErr); err != nil {
		return err
	}
	platform := system + "-" + arch
	r.builds[platform] = build{file{name: program, data: binary}, notices}
	files = append(files, r.builds[platform].files("")...)
	name := fmt.Sprintf("worldnode-%s-%s", r.version, platform)
	for i := range files {
		files[i].name = name + "/" + files[i].name
	}
	return r.stage(name+extension, pack, files)
}

func (r *release) takeVersion(binary string) error {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return err
	}
	version, stamped := strings.CutPrefix(info.Main.Version, "v")
	switch {
	case !stamped:
		return errors.New("the binary has no version; build from a git clone")
	case r.version != "" && r.version != version:
		return fmt.Errorf("the checkout has changed from %s to %s during the build; run this again", r.version, version)
	}
	r.version = version
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			r.time, err = time.Parse(time.RFC3339, setting.Value)
		}
	}
	return err
}

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-.].*)?$`)

// noticesFor returns the licences of Go and of every module in the binary, most of which require that.
func noticesFor(env []string) (text []byte, _ error) {
	const format = `{{if .Standard}}Go {{.Root}}{{else if not .Module.Main}}{{.Module.Path}}@{{.Module.Version}} {{.Module.Dir}}{{end}}`
	listed, err := output(env, "go", "list", "-deps", "-f", format, command)
	if err != nil {
		return nil, err
	}
	text = []byte("The worldnode binary holds code from these projects.\n")
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(listed))) {
		module, dir, named := strings.Cut(strings.TrimSpace(line), " ")
		if !named {
			continue
		}
		entries, _ := os.ReadDir(dir) // then it has no licence
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.IsDir() || !licenceName.MatchString(e.Name()) })
		if len(entries) == 0 {
			return nil, fmt.Errorf("%s has no licence in %s, so it cannot be passed on", module, dir)
		}
		for _, e := range entries {
			licence, err := os.ReadFile(filepath.Join(dir, e.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n==== %s: %s\n\n%s", module, e.Name(), licence)
		}
	}
	return text, nil
}
