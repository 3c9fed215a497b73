package tiled

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

// NoProject is the Options.Project that imports a map without its classes' defaults.
const NoProject = "none"

// objectTypesName is the file in which Tiled kept classes before it had projects.
const objectTypesName = "objecttypes.xml"

// project is a .tiled-project file, or a file of types that Tiled exported.
type project struct {
	Folders         []string
	ObjectTypesFile string // before Tiled 1.9
	PropertyTypes   []propertyType
	Properties      properties

	path string
}

// propertyType is a class, an enum, or before Tiled 1.9 an object type.
type propertyType struct {
	Name, Type string
	UseAs      []string
	Members    properties
	Properties properties // an object type's members
}

// openProject reads the classes of the project that is named, or else of the one nearest to the file at path.
func (r *reader) openProject(name, path string) (p *project, err error) {
	switch name {
	case NoProject:
		r.classes.known = true
		return nil, nil
	case "":
		p, err = r.findProject(path)
	default:
		p, err = r.loadProject(name)
	}
	if p == nil || err != nil {
		return nil, err
	}
	r.classes = classes{known: true, members: map[classUse]properties{}}
	if p.ObjectTypesFile != "" {
		typesPath, err := source.Companion(p.path, p.ObjectTypesFile)
		if err != nil {
			return nil, errProject(p.path, err)
		}
		older, err := r.loadProject(typesPath)
		if err != nil {
			return nil, err
		}
		r.classes.define(older.PropertyTypes)
	}
	r.classes.define(p.PropertyTypes)
	return p, nil
}

func (c classes) define(types []propertyType) {
	for _, t := range types {
		uses, members := t.UseAs, t.Members
		switch {
		case t.Type == "" && t.Properties != nil:
			uses, members = []string{"object", "tile"}, t.Properties
		case t.Type != "class":
			continue
		case uses == nil: // as Tiled 1.8 wrote it
			uses = []string{"property"}
		}
		for _, use := range uses {
			if t.Name != "" {
				c.members[classUse{t.Name, use}] = members
			}
		}
	}
}

// findProject looks in the map's folder and then in each above it. No map names
// its project: Tiled uses whichever is open.
func (r *reader) findProject(path string) (*project, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	for below, dir := path, filepath.Dir(path); dir != below; below, dir = dir, filepath.Dir(dir) {
		names := r.job.List(dir)
		var found []*project
		for _, name := range names {
			// macOS leaves a "._" file beside each one on a drive of another system.
			if strings.EqualFold(filepath.Ext(name), ".tiled-project") && !strings.HasPrefix(name, "._") {
				p, err := r.loadProject(filepath.Join(dir, name))
				if err != nil {
					return nil, err
				}
				found = append(found, p)
			}
		}
		if len(found) > 0 {
			return projectOf(path, found)
		} else if slices.Contains(names, objectTypesName) {
			return r.loadProject(filepath.Join(dir, objectTypesName))
		}
	}
	return nil, nil
}

// projectOf picks among the projects of one folder, by which of them lists the map's folder.
func projectOf(path string, found []*project) (*project, error) {
	if listing := slices.DeleteFunc(slices.Clone(found), func(p *project) bool { return !p.lists(path) }); len(listing) > 0 {
		found = listing
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("it may belong to the project %.200q or to %.200q; choose with --project FILE", found[0].path, found[1].path)
	}
	return found[0], nil
}

func (p *project) lists(path string) bool {
	return slices.ContainsFunc(p.Folders, func(folder string) bool {
		dir, err := source.Companion(p.path, folder)
		return err == nil && source.Within(path, dir)
	})
}

func (r *reader) loadProject(path string) (*project, error) {
	text, err := r.loadText(path)
	if err != nil {
		return nil, errProject(path, err)
	}
	p := &project{path: path}
	if source.Opens(text, '<') {
		p.PropertyTypes, err = parseObjectTypes(r.job.Quiet(), text)
	} else {
		err = p.parse(r.job.Quiet(), text)
	}
	if err = cmp.Or(err, p.check()); err != nil {
		return nil, errProject(path, err)
	}
	return p, nil
}

// check refuses a type of an unknown kind, whose defaults would be lost in silence.
func (p *project) check() error {
	for _, t := range p.PropertyTypes {
		if t.Type != "class" && t.Type != "enum" && t.Type != "" {
			return fmt.Errorf(`its type %.60q is a %.20q, and not a "class" or an "enum"`, t.Name, t.Type)
		}
	}
	return nil
}

func errProject(path string, err error) error {
	return cmp.Or(roles.ReasonOf(err), roles.Invalid).Errorf("project %.200q: %w; name another with --project FILE, or use --project %s", path, err, NoProject)
}

func (p *project) parse(job *source.Job, text []byte) error {
	scanned, err := job.ScanJSON(text)
	switch {
	case err != nil:
		return err
	case source.Opens(text, '['):
		return scanned.Decode(&p.PropertyTypes)
	case !source.Opens(text, '{') || !slices.Contains([]string{"project", ""}, KindOf(scanned)):
		return errors.New("it is not a Tiled project")
	}
	return scanned.Decode(p)
}

func parseObjectTypes(job *source.Job, text []byte) (types []propertyType, err error) {
	var file struct {
		Types []struct {
			Name string        `xml:"name,attr"`
			List []xmlProperty `xml:"property"`
		} `xml:"objecttype"`
	}
	if err := parseXML(job, text, "objecttypes", &file); err != nil {
		return nil, err
	}
	for _, t := range file.Types {
		members, err := propertiesOf(t.List)
		if err != nil {
			return nil, err
		}
		types = append(types, propertyType{Name: t.Name, Properties: members})
	}
	return types, nil
}
