package sidecar

import (
	"net/http"
	"slices"
	"strings"

	"github.com/munnerz/goautoneg"

	"github.com/worldnode/worldnode/node"
)

// form is one of the two representations of a chunk or of its shapes.
type form bool

const binaryForm, jsonForm form = false, true

// tag returns this form's ETag, given that of the binary form. Their bytes differ, so their strong tags must.
func (f form) tag(binaryTag string) string {
	if f == jsonForm {
		return binaryTag + ".json"
	}
	return binaryTag
}

var errNotAcceptable = node.ErrInvalid.Errorf("the request's Accept refuses both forms; accept %s or %s", binaryType, jsonType)

// formFor goes by ?format=, or else by Accept. A client that names neither form gets the binary one.
func formFor(w http.ResponseWriter, r *http.Request) (form, error) {
	w.Header().Add("Vary", "Accept")
	switch format := r.URL.Query().Get("format"); strings.ToLower(format) {
	case "":
	case "json":
		return jsonForm, nil
	case "binary":
		return binaryForm, nil
	default:
		return binaryForm, node.ErrInvalid.Errorf("there is no format %.40q; give json or binary", format)
	}
	ranges := goautoneg.ParseAccept(strings.ToLower(strings.Join(r.Header.Values("Accept"), ",")))
	binary, _ := quality(ranges, binaryType)
	json, named := quality(ranges, jsonType)
	if binary == 0 && json == 0 {
		return binaryForm, errNotAcceptable
	}
	return form(json > binary || json == binary && named), nil
}

// unmentioned is the quality of a type that no range covers. It is under the
// least that a client can write, and over the 0 with which it refuses a type.
const unmentioned = 0.0001

// quality returns the q of the most specific range that covers a media type, and
// whether that range names it. The library's own Negotiate would take q=0 for a yes.
func quality(ranges []goautoneg.Accept, mediaType string) (q float64, named bool) {
	major, _, _ := strings.Cut(mediaType, "/")
	for _, covering := range []string{mediaType, major + "/*", "*/*"} {
		if i := slices.IndexFunc(ranges, func(a goautoneg.Accept) bool { return a.Type+"/"+a.SubType == covering }); i >= 0 {
			return ranges[i].Q, covering == mediaType
		}
	}
	return unmentioned, false
}
