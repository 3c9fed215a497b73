package sidecar

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/node"
)

// entityTag finds the items of If-Match and If-None-Match. A comma between
// quotes does not end one, and a tag that has lost its quotes still counts.
var entityTag = regexp.MustCompile(`(W/)?(?:"([^"]*)"|([^\s,]+))`)

var errPrecondition = node.ErrConflict.Errorf("the request's If-Match or If-None-Match does not hold, and nothing was changed; get the resource again for its ETag")

// version is how a resource stands, for the conditional requests of RFC 9110, section 13.
type version struct {
	exists bool
	tags   []string // its strong ETags, without their quotes
}

func versionOf(tags ...string) version { return version{true, tags} }

// namedBy reports whether a header's list names v. A weak tag does so only if weak is set.
func (v version) namedBy(header []string, weak bool) bool {
	return v.exists && slices.ContainsFunc(entityTag.FindAllStringSubmatch(strings.Join(header, ","), -1), func(item []string) bool {
		return item[0] == "*" || (weak || item[1] == "") && slices.Contains(v.tags, item[2]+item[3])
	})
}

func (v version) passesIfMatch(r *http.Request) bool {
	header := r.Header.Values("If-Match")
	return len(header) == 0 || v.namedBy(header, false)
}

func (v version) passesIfNoneMatch(r *http.Request) bool {
	return !v.namedBy(r.Header.Values("If-None-Match"), true)
}

// allows reports whether a request that would change the resource may go ahead.
func (v version) allows(r *http.Request) bool { return v.passesIfMatch(r) && v.passesIfNoneMatch(r) }

func isConditional(r *http.Request) bool {
	return len(r.Header.Values("If-Match"))+len(r.Header.Values("If-None-Match")) > 0
}

// unchanged applies the conditions of a GET to the one form that would be sent.
// It sets that form's ETag, if it has one, and answers 304 if the client has it.
func unchanged(w http.ResponseWriter, r *http.Request, v version) (bool, error) {
	if len(v.tags) > 0 {
		setETag(w, v.tags[0])
	}
	switch {
	case !v.passesIfMatch(r):
		return false, errPrecondition
	case v.passesIfNoneMatch(r):
		return false, nil
	}
	w.WriteHeader(http.StatusNotModified)
	return true, nil
}

func setETag(w http.ResponseWriter, tag string) { w.Header().Set("ETag", `"`+tag+`"`) }
