package main

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/roles"
)

// records reads a log in JSON, every line of which must be a record.
func records(t *testing.T, p *process) (all []map[string]any) {
	t.Helper()
	for line := range strings.Lines(p.stderr.String()) {
		r := decode[map[string]any](t, line)
		if r["time"] == nil || r["level"] == nil || r["msg"] == nil {
			t.Errorf("this is not a record: %s", line)
		}
		all = append(all, r)
	}
	return all
}

func TestAHostLogsItsLife(t *testing.T) {
	t.Parallel()
	const name = `Eve" level=ERROR 城`
	f := newFolder(t)
	host, hosted := f.serve("host", "--room", "Castle", "--log-format", "JSON")
	guest, joined := newFolder(t).serve("run", "--join", hosted.Invite, "--name", name)
	game(t, joined)
	host.notes("a member came online")
	f.ok("member", "role", joined.Member, "mod")
	guest.signal(syscall.SIGTERM).exits(exitOK)
	host.notes("a member went offline")
	f.ok("member", "ban", joined.Member)
	host.signal(syscall.SIGTERM).exits(exitOK)

	log := records(t, host)
	for _, want := range [][]any{
		{"msg", "starting", "data", f.dir},
		{"msg", "opened a room", "room", hosted.Room, "room_name", "Castle"},
		{"msg", "the authority changed", "map", "", "authority", hosted.Member},
		{"msg", "ready", "member", hosted.Member, "api", hosted.API},
		{"msg", "a member came online", "room", hosted.Room, "member", joined.Member, "name", name},
		{"msg", "a member was given a role", "member", joined.Member, "role", "mod"},
		{"msg", "a member went offline", "member", joined.Member},
		{"msg", "a member was removed", "member", joined.Member},
		{"msg", "stopping", "why", "terminated signal received"},
		{"msg", "closed a room", "room", hosted.Room},
		{"msg", "stopped"},
	} {
		at := slices.IndexFunc(log, func(r map[string]any) bool {
			for pair := range slices.Chunk(want, 2) {
				if r[pair[0].(string)] != pair[1] {
					return false
				}
			}
			return r["level"] == "INFO"
		})
		if at < 0 {
			t.Fatalf("%v is missing, or out of order, in:\n%s", want, &host.stderr)
		}
		log = log[at+1:]
	}
	if strings.Contains(guest.stderr.String(), "level=INFO") {
		t.Errorf("a game's node should be quiet:\n%s", &guest.stderr)
	}
}

func TestUsersTextStaysTextInTheLog(t *testing.T) {
	t.Parallel()
	const odd = "\u202e\u009b\x7f\x1b[2J\nmsg=forged"
	for _, format := range []string{"text", "json"} {
		f := newFolder(t)
		p := f.command("host", "--log-format", format, "--config", tempFile(t, "starter = 'x'")).start().notes("ready")
		at, err := remote.ReadStatus(f.statusPath())
		must(err)
		game, err := remote.Dial(t.Context(), at.API, at.Token, remote.Options{})
		must(err)
		must(game.Call(t.Context(), "room.enter", nil, nil))
		must(game.Call(t.Context(), "set", params{"key": "a\u202eb", "value": 1}, nil)) // unrouted, so the log warns of it
		must(game.Close())
		p.notes(`a\u202eb`).signal(syscall.SIGTERM).exits(exitOK)
		failed := f.command("host", "--log-format", format, "--routes", odd).exits(exitFailed)
		for _, p := range []*process{p, failed} {
			if strings.ContainsFunc(p.stderr.String(), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Errorf("%s: the log can act on a terminal: %q", format, &p.stderr)
			}
		}
		if format == "json" {
			equal(t, "the level of a warning", records(t, p)[0]["level"], "WARN")
			equal(t, "the level of a failure", records(t, failed)[0]["level"], "ERROR")
		}
	}
	newFolder(t).command("host", "--log-format", "xml").exits(exitUsage).notes("text and json")
}

func TestNoSecretIsLogged(t *testing.T) {
	t.Parallel()
	t.Run("text", func(t *testing.T) { noSecretIsLogged(t, "text", "level=DEBUG") })
	t.Run("json", func(t *testing.T) { noSecretIsLogged(t, "json", `"level":"DEBUG"`) })
}

func noSecretIsLogged(t *testing.T, format, debugMark string) {
	t.Parallel()
	var logs []*process
	debug := func(f folder, args ...string) *process {
		logs = append(logs, f.command(args...).env("WORLDNODE_LOG_LEVEL=debug", "WORLDNODE_LOG_FORMAT="+format))
		return logs[len(logs)-1]
	}
	f, guest := newFolder(t), newFolder(t)
	host := debug(f, "host", "--room", "Castle", "--json").start().prints("\n")
	hosted := decode[ready](t, host.stdout.String())
	invite := strings.TrimSpace(debug(f, "invite", "--uses", "1").exits(exitOK).stdout.String())
	debug(guest, "join", invite).exits(exitOK)
	node := debug(guest, "run", "--join", invite, "--json").start().prints("\n")
	joined := decode[ready](t, node.stdout.String())
	game(t, joined)

	// A token that is wrong here is right somewhere else.
	if _, err := remote.Dial(t.Context(), hosted.API, joined.Token, remote.Options{}); reasonOf(err) != "unauthorized" {
		t.Fatalf("a wrong token: %v", err)
	}
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, hosted.HTTP+"/v1/rooms/"+hosted.Room+"/blobs?token="+hosted.Token, nil)
	must(err)
	req.Header.Set("Authorization", "Bearer "+joined.Token)
	res, err := http.DefaultClient.Do(req)
	must(err)
	must(res.Body.Close())
	equal(t, "a wrong token", res.StatusCode, http.StatusUnauthorized)

	debug(newFolder(t), "join", invite).exits(exitFailed) // spent
	debug(guest, "join", hosted.Invite[:len(hosted.Invite)-9]).exits(exitFailed)
	debug(newFolder(t), "host", "--config", tempFile(t, "join = "+hosted.Invite)).exits(exitUsage)
	debug(f, "invite", "revoke", hosted.Invite).exits(exitOK)
	debug(newFolder(t), "host", "--join", hosted.Invite).exits(exitFailed)

	// An invite is easily pasted in the wrong place.
	for _, args := range [][]string{
		{"host", invite}, {invite}, {"host", "--room", invite}, {"host", "--config", invite}, {"host", "--listen", invite},
	} {
		p := debug(newFolder(t), args...).start()
		<-p.done
		equal(t, fmt.Sprintf("%.12q fails", args), p.ProcessState.Success(), false)
	}

	secrets := []string{hosted.Token, joined.Token}
	for _, text := range []string{hosted.Invite, invite} {
		ticket, err := roles.ParseTicket(text)
		must(err)
		raw := ticket.Secret[:]
		secrets = append(secrets, text[:40], text[60:90], hex.EncodeToString(raw), base64.RawStdEncoding.EncodeToString(raw), fmt.Sprintf("%d", raw))
	}
	for _, f := range []folder{f, guest} {
		file := filepath.Join(t.TempDir(), "backup.txt")
		debug(f, "identity", "export", file).exits(exitOK)
		debug(newFolder(t), "identity", "import", file).exits(exitOK)
		keys := slices.DeleteFunc(strings.Fields(readFile(t, file)), func(word string) bool {
			_, err := roles.ParseIdentity([]byte(word))
			return err != nil
		})
		equal(t, "keys in the backup", len(keys), 1)
		secrets = append(secrets, keys[0][len(keys[0])-30:])
	}
	node.signal(syscall.SIGTERM).exits(exitOK)
	host.signal(syscall.SIGTERM).exits(exitOK).notes(debugMark)

	for _, p := range logs {
		for _, secret := range secrets {
			if strings.Contains(p.stderr.String(), secret) {
				t.Errorf("%.40q logged %s:\n%s", p.Args[1:], secret, &p.stderr)
			}
		}
	}
}
