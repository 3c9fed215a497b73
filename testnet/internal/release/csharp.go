package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const csharpDir = "node/clients/csharp/"

// runtimeIDs has .NET's name for each platform.
var runtimeIDs = strings.NewReplacer("windows", "win", "darwin", "osx", "amd64", "x64")

// packNuGet makes the package for .NET: the compiled client, a node for each platform, and the build step that picks one.
// It is zipped here, since `dotnet pack` does not give the same bytes twice.
func (r *release) packNuGet() error {
	version, _, _ := strings.Cut(r.version, "+") // a folder of packages is searched by file name, which has no build metadata
	files, compileErr := r.compileCSharp(version)
	parts, partsErr := readTracked(csharpDir+"nuget/", "", csharpDir+"nuget")
	licence, licenceErr := readTracked("LICENSE", "LICENSE.txt", "LICENSE")
	if err := errors.Join(compileErr, partsErr, licenceErr); err != nil {
		return err
	}
	for _, f := range parts {
		switch path.Ext(f.name) {
		case ".nuspec":
			f.data = bytes.Replace(f.data, []byte("<version>0.0.0<"), []byte("<version>"+version+"<"), 1)
		case ".targets":
			f.name = "buildTransitive/" + f.name
		default:
			f.name = "[Content_Types].xml"
		}
		files = append(files, f)
	}
	for platform, b := range r.builds {
		node := b.files("node/" + runtimeIDs.Replace(platform) + "/")
		node[1].name = strings.Replace(node[1].name, "NOTICES", "worldnode-NOTICES", 1) // it lands among the game's own files
		files = append(files, node...)
	}
	return r.stage("Worldnode."+version+".nupkg", zipOf, append(files, licence...))
}

// compileCSharp builds a copy of the tracked sources, and returns the library and its documentation.
func (r *release) compileCSharp(version string) (files []file, err error) {
	dir := filepath.Join(r.scratch, "csharp")
	sources, err := readTracked(csharpDir, "", csharpDir+"src", csharpDir+"Directory.Build.props", csharpDir+"nuget.config", csharpDir+".editorconfig")
	for _, f := range sources {
		err = errors.Join(err, write(filepath.Join(dir, f.name), f.data))
	}
	if err != nil {
		return nil, err
	}
	offline := []string{"DOTNET_CLI_TELEMETRY_OPTOUT=1", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1"}
	if _, err := output(offline, "dotnet", "build", filepath.Join(dir, "src"), "-c", "Release", "--disable-build-servers",
		"-p:RunAnalyzers=false", "-p:Version="+version, "-p:PathMap="+dir+"=/worldnode"); err != nil {
		return nil, err
	}
	for _, name := range []string{"Worldnode.dll", "Worldnode.xml"} {
		data, readErr := os.ReadFile(filepath.Join(dir, "artifacts", "bin", "Worldnode", "release", name))
		files, err = append(files, file{name: "lib/netstandard2.0/" + name, data: data}), errors.Join(err, readErr)
	}
	return files, err
}

// packUnity makes the tarball for Unity's package manager. It has the client as source, which Unity compiles.
func (r *release) packUnity() error {
	files, filesErr := readTracked(csharpDir+"unity/", "", csharpDir+"unity")
	client, clientErr := readTracked(csharpDir+"src/", "Runtime/Client/", csharpDir+"src/*.cs")
	licence, licenceErr := readTracked("LICENSE", "LICENSE.md", "LICENSE")
	builds, buildsErr := r.addonBuilds()
	if err := errors.Join(filesErr, clientErr, licenceErr, buildsErr, r.stamp(files, "package.json")); err != nil {
		return err
	}
	files = slices.Concat(files, client, licence)
	files = append(files, unityMetas(files)...)
	for _, platform := range []string{"linux-amd64", "darwin-universal", "windows-amd64"} { // as in NodePaths.cs
		if b, built := builds[platform]; built {
			files = append(files, b.files("Binaries~/"+platform+"/")...)
		}
	}
	for i := range files {
		files[i].name = "package/" + files[i].name
	}
	return r.stage("worldnode-unity-"+r.version+".tgz", tarOf, files)
}

// unityMetas returns a .meta for each file and folder, without which Unity ignores it in a package. Scenes
// refer to a script by the GUID in its .meta, so that follows from its path: a component must not be moved.
func unityMetas(files []file) (metas []file) {
	seen := map[string]bool{".": true}
	for _, f := range files {
		for name := f.name; !seen[name]; name = path.Dir(name) {
			seen[name] = true
			sum := sha256.Sum256([]byte("worldnode unity " + name))
			meta := fmt.Appendf(nil, "fileFormatVersion: 2\nguid: %x\n", sum[:16])
			if name != f.name {
				meta = append(meta, "folderAsset: yes\n"...)
			}
			metas = append(metas, file{name: name + ".meta", data: meta})
		}
	}
	return metas
}
