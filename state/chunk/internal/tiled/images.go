package tiled

import (
	"bytes"
	"cmp"
	"errors"
	"image"
	_ "image/gif" // for image.DecodeConfig
	_ "image/jpeg"
	_ "image/png"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

const maxImages = 1 << 16

// picture is an image as a tileset, a tile or a layer names it.
type picture struct {
	Image            string  `xml:"-"`
	ImageWidth       float64 `xml:"-"`
	ImageHeight      float64 `xml:"-"`
	TransparentColor string  `xml:"-"`
	XMLImage         struct {
		Source string  `xml:"source,attr"`
		Width  float64 `xml:"width,attr"`
		Height float64 `xml:"height,attr"`
		Trans  string  `xml:"trans,attr"`
	} `xml:"image" json:"-"`
}

func (p *picture) size() point {
	return point{cmp.Or(p.ImageWidth, p.XMLImage.Width), cmp.Or(p.ImageHeight, p.XMLImage.Height)}
}

// image adds a picture of the file at from to the map's images, and describes it.
// A map means the same without its art, so one that cannot be had is only named.
func (r *reader) image(from string, p *picture) (*legendImage, error) {
	name := cmp.Or(p.Image, p.XMLImage.Source)
	if name == "" {
		return nil, nil
	}
	described := &legendImage{Size: p.size().pair()}
	if color := cmp.Or(p.TransparentColor, p.XMLImage.Trans); color != "" {
		described.Transparent = "#" + strings.TrimPrefix(color, "#")
	}
	file, err := source.Companion(from, name)
	if err != nil {
		described.Name = path.Base(strings.ReplaceAll(name, `\`, "/"))
		r.leaveOut(name, err)
		return described, nil
	}
	described.Name = r.nameOf(file)
	var seen bool
	if described.Bytes, seen = r.images[file]; seen || r.options.NoImages {
		return described, nil
	} else if len(r.images) == maxImages {
		return nil, roles.TooLarge.Errorf("it uses more than %d images; ship them with the game, and import with --no-images", maxImages)
	}
	data, err := r.job.Load(file)
	if err == nil {
		err = r.checkImage(data, file, from, p.size())
	}
	if err != nil {
		r.leaveOut(name, err)
		r.images[file] = [2]int{}
		return described, cmp.Or(r.job.Spend(-len(data)), r.job.Err())
	}
	described.Bytes, err = r.world.AddImage(data)
	r.images[file] = described.Bytes
	return described, err
}

func (r *reader) leaveOut(name string, why error) {
	if !r.options.NoImages {
		r.job.Warnf("other members will not get the image %.200q: %v", name, why)
	}
}

// checkImage keeps a stranger's map from copying a private file into the room. The
// file must be an image. One that lies outside the folders of the map, its project
// and its tileset must also have the size that the map says, which a stranger cannot know.
func (r *reader) checkImage(data []byte, file, from string, size point) error {
	if !strings.HasPrefix(http.DetectContentType(data), "image/") {
		return errors.New("it is not a PNG, JPEG, GIF, BMP or WebP file; save it as one")
	}
	if slices.ContainsFunc([]string{r.path, from, cmp.Or(r.Project, r.path)}, func(beside string) bool { return source.Within(file, filepath.Dir(beside)) }) {
		return nil
	}
	if config, _, err := image.DecodeConfig(bytes.NewReader(data)); err != nil || size != (point{float64(config.Width), float64(config.Height)}) {
		return errors.New("it is outside the map's folder, and is not a PNG, JPEG or GIF of the size that the map gives; move it beside its tileset")
	}
	return nil
}
