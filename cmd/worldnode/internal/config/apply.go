package config

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/worldnode/worldnode/routes/spelling"
)

// Apply gives the setting to a flag. Empty text leaves the flag as it is. A flag
// whose usage calls its value `FILE` or `DIR` takes a path, which is relative to dir.
func (s Setting) Apply(f *pflag.Flag, dir string) error {
	values, isList := s.value.([]any)
	if _, repeats := f.Value.(pflag.SliceValue); isList && !repeats {
		return s.Errorf("%s takes one value, not a list", s.Name)
	} else if !isList {
		values = []any{s.value}
	}
	placeholder, _ := pflag.UnquoteUsage(f)
	for _, v := range values {
		if want := misfit(v, f.Value.Type()); want != "" {
			return s.Errorf("%s must be %s, not %s", s.Name, want, kindOf(v))
		}
		text := fmt.Sprint(v)
		if strings.ContainsFunc(text, unicode.IsControl) {
			return s.Errorf(`%s has a control character, such as \n or \t; %s`, s.Name, backslashAdvice)
		}
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		var err error
		if placeholder == "FILE" || placeholder == "DIR" {
			text, err = resolve(text, dir)
		}
		if err == nil {
			err = f.Value.Set(text)
		}
		if err != nil {
			return s.Errorf("%s: %.200s", s.Name, err)
		}
		f.Changed = true
	}
	return nil
}

// misfit returns what a type of flag takes, if v is not that.
func misfit(v any, flagType string) (want string) {
	_, isText := v.(string)
	_, isWhole := v.(int64)
	var fits bool
	switch {
	case flagType == "bool":
		_, fits = v.(bool)
		want = "true or false"
	case strings.HasPrefix(flagType, "int"), strings.HasPrefix(flagType, "uint"):
		fits, want = isWhole, "a whole number"
	case strings.HasPrefix(flagType, "float"):
		_, fits = v.(float64)
		fits, want = fits || isWhole, "a number"
	default: // a size or a time judges a bare number for itself
		fits, want = isText || isWhole && !strings.HasPrefix(flagType, "string"), "text in quotes"
	}
	if fits {
		return ""
	}
	return want
}

func kindOf(v any) string {
	switch v.(type) {
	case string:
		return "text in quotes"
	case bool:
		return fmt.Sprint(v)
	case int64:
		return "a number"
	case float64:
		return "a number with a decimal point"
	case []any:
		return "a list"
	case map[string]any:
		return "a table"
	}
	return "a date or time"
}

var windowsRoot = regexp.MustCompile(`^([A-Za-z]:[\\/]|\\\\)`)

// resolve takes either kind of slash, so that one file serves on every system.
func resolve(path, dir string) (string, error) {
	if windowsRoot.MatchString(path) && !filepath.IsAbs(path) {
		return "", fmt.Errorf("%.80q is a path for Windows; give one on this machine", path)
	}
	if path = strings.ReplaceAll(path, `\`, "/"); path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		return filepath.Join(home, path[1:]), err
	}
	if filepath.IsAbs(path) || path[0] == '/' {
		return filepath.Clean(path), nil
	}
	return filepath.Join(dir, path), nil
}

// Unknown returns the error for a setting that is none of these names.
func (s Setting) Unknown(names []string) error {
	if meant := spelling.Closest(s.Name, names); meant != "" {
		return s.Errorf("there is no setting %.40q; did you mean %s?", s.Name, meant)
	}
	return s.Errorf("there is no setting %.40q; the settings are named as the flags are", s.Name)
}
