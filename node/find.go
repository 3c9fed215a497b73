package node

import (
	"fmt"
	"strings"
)

// find picks the one thing that ref stands for: its whole id, or else its name
// or a prefix of its id. A name never outranks a prefix, because anyone can
// choose a name that looks like the start of another's id.
func find[T any](noun, ref, prefix string, among []T, describe func(T) (id, name string)) (found T, err error) {
	var matches []string
	for _, candidate := range among {
		id, name := describe(candidate)
		if id == prefix {
			return candidate, nil
		}
		if ref != "" && (strings.EqualFold(name, ref) || strings.HasPrefix(id, prefix)) {
			found, matches = candidate, append(matches, strings.TrimSuffix(fmt.Sprintf("%s %q", id, name), ` ""`))
		}
	}
	var none T
	switch len(matches) {
	case 0:
		return none, ErrNotFound.Errorf("no %s has the name or id %.80q; list them to see what there is", noun, ref)
	case 1:
		return found, nil
	}
	return none, ErrInvalid.Errorf("%.80q fits %d %ss; use an id, such as %s", ref, len(matches), noun, strings.Join(matches[:min(len(matches), 3)], " or "))
}
