package config

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/spf13/pflag"
	encoding "golang.org/x/text/encoding/unicode"
)

// load applies a file to a flag of each kind, and returns those that it set.
func load(file string) (map[string]string, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String("data", "", "a `DIR`")
	flags.String("name", "", "a `NAME`")
	flags.StringArray("join", nil, "")
	flags.Bool("loopback", false, "")
	flags.Int("save-keep", 0, "")
	flags.Float64("rate", 0, "")
	flags.Duration("grace", 0, "")
	settings, err := Parse([]byte(file))
	if err != nil {
		return nil, err
	}
	set := map[string]string{}
	for _, s := range settings {
		f := flags.Lookup(s.Name)
		if f == nil {
			return nil, s.Unknown([]string{"data", "name", "join", "loopback", "save-keep", "rate", "grace"})
		}
		if err := s.Apply(f, filepath.FromSlash("/etc/worldnode")); err != nil {
			return nil, err
		}
		if f.Changed {
			set[f.Name] = f.Value.String()
		}
	}
	return set, nil
}

const sample = `# A host.
name = "Zoë"
join = [
  "a",
  "b",
]
loopback = true
save-keep = 1_000
rate = 1
grace = "90s"
`

func utf16(order encoding.Endianness, bom encoding.BOMPolicy, text string) string {
	out, _ := encoding.UTF16(order, bom).NewEncoder().String(text)
	return out
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = "map[grace:1m30s join:[a,b] loopback:true name:Zoë rate:1 save-keep:1000]"
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	for form, file := range map[string]string{
		"plain": sample, "BOM": "\ufeff" + sample, "CRLF": crlf, "CR": strings.ReplaceAll(sample, "\n", "\r"),
		"UTF-16LE": utf16(encoding.LittleEndian, encoding.UseBOM, crlf), "UTF-16BE": utf16(encoding.BigEndian, encoding.UseBOM, sample),
		"spelling": strings.NewReplacer("name", "NAME", "save-keep", "Save_Keep", "loopback", "--loopback", "Zoë", " Zoë ").Replace(sample),
		"blanks":   sample + `data = ""`,
	} {
		if got, err := load(file); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v", form, got, err)
		}
	}
}

func TestAPathIsRelativeToItsConfigFile(t *testing.T) {
	home, _ := os.UserHomeDir()
	for path, want := range map[string]string{
		"worlds": "/etc/worldnode/worlds", `.\my worlds\new`: "/etc/worldnode/my worlds/new", "../w": "/etc/w", "/var/w/": "/var/w",
		"~/w": filepath.Join(home, "w"), "~w": "/etc/worldnode/~w",
	} {
		if got, err := load("data = '" + path + "'"); err != nil || got["data"] != filepath.FromSlash(want) {
			t.Errorf("%s: got %v, %v; want %s", path, got, err, want)
		}
	}
	if _, err := load(`data = 'C:\worlds'`); (err == nil) != (runtime.GOOS == "windows") {
		t.Errorf("a path with a drive: %v", err)
	}
}

// mistakes each follow a line of comment. No error may repeat the word secret.
var mistakes = map[string]string{
	`namr = "a"`:                      "did you mean name?",
	`joins = ["secret"]`:              "did you mean join?",
	`data-dir = "a"`:                  "did you mean data?",
	`colour = 1`:                      "named as the flags are",
	`name = 7`:                        "name must be text in quotes, not a number",
	`name = ["secret"]`:               "one value, not a list",
	`name = {a = "secret"}`:           "not a table",
	`name = 2020-01-01`:               "not a date",
	`join = [["secret"]]`:             "not a list",
	`loopback = "secret"`:             "true or false",
	`loopback = 1`:                    "true or false",
	`loopback = True`:                 "in lower case",
	`save-keep = 1.5`:                 "a whole number",
	`save-keep = 010`:                 "not valid TOML",
	`rate = "1"`:                      "must be a number",
	`grace = 60`:                      "missing unit",
	`join = wn1secret`:                "in quotes",
	`join = [wn1secret]`:              "in quotes",
	`join = ["secret"` + "\n\n":       "brackets",
	`join = "secret`:                  "check the quotes",
	`join: "secret"`:                  "write =",
	`wn1secret`:                       "write =",
	`join = “secret”`:                 "curly",
	"name =\u00a0'a'":                 "invisible",
	"```toml":                         "backticks",
	`save-keep = "8"`:                 "a whole number, not text in quotes",
	`// a comment`:                    "with #",
	`data = "C:\Users\me"`:            "single quotes",
	`data = "worlds\new"`:             "single quotes",
	`[[host]]`:                        "no sections",
	`log.level = "info"`:              "no dots",
	"name = 'Zo\xeb'":                 "save the file as UTF-8",
	"a=" + strings.Repeat("[", 1<<17): "nested",
}

func TestMistakesNameTheirLineAndTheWayOut(t *testing.T) {
	refused := func(file, start, cause string) {
		t.Helper()
		if _, err := load(file); err == nil || !strings.HasPrefix(err.Error(), start) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.60q: got %v, want %q and %q", file, err, start, cause)
		}
	}
	for line, cause := range mistakes {
		refused("# first\n"+line, "line 2: ", cause)
	}
	refused(sample+"SAVE_KEEP = 2", "line 11: ", "already set at line 8")
	refused("\ufeff\ufeff"+sample, "line 1: ", "invisible character")
	refused(utf16(encoding.LittleEndian, encoding.IgnoreBOM, sample), "line 1: ", "UTF-8")
	var many strings.Builder
	for i := range maxSettings + 1 {
		fmt.Fprintf(&many, "k%d = 1\n", i)
	}
	refused(many.String(), "line 257: ", "limit of 256 settings")
}

func FuzzConfig(f *testing.F) {
	f.Add(sample)
	f.Add(utf16(encoding.BigEndian, encoding.UseBOM, sample+`data = '~\a'`))
	for line := range mistakes {
		f.Add(line[:min(len(line), 100)])
	}
	namesLine := regexp.MustCompile(`^line ([1-9]\d*): `)
	f.Fuzz(func(t *testing.T, file string) {
		set, err := load(file)
		if err != nil {
			found := namesLine.FindStringSubmatch(err.Error())
			if found == nil || len(err.Error()) > 1000 {
				t.Fatalf("the error is %q", err)
			}
			if line, _ := strconv.Atoi(found[1]); line > 1+strings.Count(file, "\n")+strings.Count(file, "\r") {
				t.Fatalf("the file has no such line: %v", err)
			}
		}
		for name, text := range set {
			if strings.ContainsFunc(text, unicode.IsControl) || name == "data" && text[0] != filepath.Separator && !filepath.IsAbs(text) {
				t.Fatalf("%s is %q", name, text)
			}
		}
	})
}
