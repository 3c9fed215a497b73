package tiled

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

const (
	maxPatterns     = 256
	maxPatternBytes = 1024
)

// worldFile is a .world file, which lays maps out beside each other.
type worldFile struct {
	Maps       []placement
	Patterns   []namePattern
	Properties properties
}

// placement is a map, and where its top left corner is on the screen.
type placement struct {
	FileName string
	X, Y     float64
}

// namePattern places each file beside the world by two numbers in its name.
type namePattern struct {
	Regexp                   string
	MultiplierX, MultiplierY float64
	OffsetX, OffsetY         float64
}

// openWorld opens every map of a world. They become one map, in which an object's
// ID starts with the name of its file.
func (r *reader) openWorld(scanned *source.JSON) error {
	var w worldFile
	err := scanned.Decode(&w)
	if err != nil {
		return err
	}
	if _, r.world.Properties, err = r.resolve(sets{w.Properties}, ""); err != nil {
		return err
	}
	matched, err := r.match(w.Patterns)
	if err != nil {
		return err
	}
	r.renumber = true
	opened := map[string]bool{}
	for _, p := range append(w.Maps, matched...) {
		path, err := source.Companion(r.path, p.FileName)
		if err == nil && !opened[path] { // Tiled shows a map once, where it is first listed
			opened[path] = true
			err = r.openPlaced(path, point{p.X, p.Y})
		}
		if err != nil {
			return fmt.Errorf("map %.200q: %w", p.FileName, err)
		}
	}
	if len(opened) == 0 {
		return errors.New("it is a Tiled world that lists no map, and has no pattern that a file beside it matches; add its maps with Tiled's World Tool")
	}
	return nil
}

func (r *reader) openPlaced(path string, at point) error {
	text, err := r.loadText(path)
	if err != nil {
		return err
	}
	var m tileMap
	if err := parse(r.job.Quiet(), text, nil, "map", &m); err != nil {
		return err
	}
	return r.openMap(&m, &level{path: path, name: r.nameOf(path)}, at)
}

func (r *reader) match(patterns []namePattern) (matched []placement, err error) {
	if len(patterns) == 0 {
		return nil, nil
	} else if len(patterns) > maxPatterns {
		return nil, roles.TooLarge.Errorf("it has more than %d patterns; list its maps instead", maxPatterns)
	}
	names := r.job.List(filepath.Dir(r.path))
	for _, p := range patterns {
		if len(p.Regexp) > maxPatternBytes {
			return nil, roles.TooLarge.Errorf("the pattern %.60q has more than %d bytes; list its maps instead", p.Regexp, maxPatternBytes)
		}
		re, err := regexp.Compile(p.Regexp)
		if err != nil {
			return nil, fmt.Errorf("the pattern %.100q: %s; write it without looking ahead or back, or list its maps instead", p.Regexp, source.Printable(err))
		} else if re.NumSubexp() != 2 {
			return nil, fmt.Errorf("the pattern %.100q must capture two numbers, x and y", p.Regexp)
		}
		for _, name := range names {
			if groups := re.FindStringSubmatch(name); groups != nil {
				x, errX := strconv.Atoi(groups[1])
				y, errY := strconv.Atoi(groups[2])
				if errX != nil || errY != nil {
					return nil, fmt.Errorf("the pattern %.100q captures %q in %.200q; it must capture two whole numbers", p.Regexp, groups[1:], name)
				}
				matched = append(matched, placement{name, float64(x)*cmp.Or(p.MultiplierX, 1) + p.OffsetX, float64(y)*cmp.Or(p.MultiplierY, 1) + p.OffsetY})
			}
		}
		if err := r.job.Err(); err != nil {
			return nil, err
		}
	}
	return matched, nil
}

// nameOf returns how the imported file would name the one at path.
func (r *reader) nameOf(path string) string {
	name, err := filepath.Rel(filepath.Dir(r.path), path)
	if err != nil {
		return filepath.Base(path)
	}
	return filepath.ToSlash(name)
}
