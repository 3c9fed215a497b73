package interest

import "github.com/worldnode/worldnode/state/value"

// fields is what the node reads in an entity's state or position. The rest is the game's own.
type fields struct {
	incarnation string // as encoded; "" if there is none
	parent      string
	tags        []string
	point       [3]float64
	located     bool
}

// readFields takes anything, and leaves out what it does not understand.
func readFields(v value.Value) (f fields) {
	var decoded any
	if v == nil || v.Decode(&decoded) != nil {
		return f
	}
	field := func(string) any { return nil }
	switch m := decoded.(type) {
	case map[string]any:
		field = func(name string) any { return m[name] }
	case map[any]any:
		field = func(name string) any { return m[name] }
	}
	f.point, f.located = v.Position()
	if incarnation := field("incarnation"); incarnation != nil {
		encoded, _ := value.From(incarnation) // it came from a value
		f.incarnation = string(encoded)
	}
	f.parent, _ = field("parent").(string)
	tags, _ := field("tags").([]any)
	for _, tag := range tags {
		if text, ok := tag.(string); ok {
			f.tags = append(f.tags, text)
		}
	}
	return f
}
