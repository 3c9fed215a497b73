package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

const (
	addonDir  = "node/clients/godot/addons/worldnode"
	clientDir = "node/clients/js"
	compiler  = "node_modules/typescript/bin/tsc"
)

// packAddon makes a zip whose paths are those of a Godot project, with a binary for each platform that was built.
func (r *release) packAddon() error {
	const to = "addons/worldnode/"
	files, filesErr := readTracked(addonDir+"/", to, addonDir)
	licence, licenceErr := readTracked("", to, "LICENSE")
	builds, buildsErr := r.addonBuilds()
	if err := errors.Join(filesErr, licenceErr, buildsErr, r.stamp(files, to+"plugin.cfg")); err != nil {
		return err
	}
	for platform, b := range builds {
		files = append(files, b.files(to+"bin/"+platform+"/")...)
	}
	return r.stage("worldnode-godot-"+r.version+".zip", zipOf, append(files, licence...))
}

// addonBuilds returns the builds by the folders in which the addon's core/binaries.gd looks for them.
// Godot exports one app for both kinds of Mac, so their two binaries become one.
func (r *release) addonBuilds() (map[string]build, error) {
	builds := maps.Clone(r.builds)
	intel, hasIntel := builds["darwin-amd64"]
	arm, hasARM := builds["darwin-arm64"]
	if !hasIntel || !hasARM {
		return builds, nil
	}
	both, err := universal(intel.program.data, arm.program.data)
	if err != nil {
		return nil, err
	}
	notices := arm.notices
	if !bytes.Equal(intel.notices, notices) {
		notices = slices.Concat(notices, []byte("\n"), intel.notices)
	}
	delete(builds, "darwin-amd64")
	delete(builds, "darwin-arm64")
	builds["darwin-universal"] = build{file{name: arm.program.name, data: both}, notices}
	return builds, nil
}

// packClient compiles the TypeScript client afresh, and has npm pack it.
func (r *release) packClient() error {
	dir := filepath.Join(r.scratch, "client")
	files, err := readTracked(clientDir+"/", "", clientDir+"/package.json", clientDir+"/LICENSE")
	if err := errors.Join(err, r.stamp(files, "package.json")); err != nil {
		return err
	}
	for _, f := range files {
		if err := write(filepath.Join(dir, f.name), f.data); err != nil {
			return err
		}
	}
	if _, err := output(nil, "node", compiler, "-p", clientDir, "--outDir", filepath.Join(dir, "dist")); err != nil {
		return err
	}
	if err := os.MkdirAll(r.staged(""), 0o755); err != nil {
		return err
	}
	_, err = output(nil, "npm", "pack", dir, "--silent", "--offline", "--ignore-scripts", "--pack-destination", r.staged(""))
	return err
}

var versionLine = regexp.MustCompile(`(?m)^(\s*"?version"?\s*[=:]\s*")[^"]*`)

// stamp puts the release's version in one of the files.
func (r *release) stamp(files []file, name string) error {
	i := slices.IndexFunc(files, func(f file) bool { return f.name == name })
	if i < 0 || !versionLine.Match(files[i].data) {
		return fmt.Errorf("there is no %s with a version in it", name)
	}
	files[i].data = versionLine.ReplaceAll(files[i].data, []byte("${1}"+r.version))
	return nil
}
