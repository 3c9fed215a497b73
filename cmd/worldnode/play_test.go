package main

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/play"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
)

type tabNews struct {
	Address sidecar.Info
	Nodes   []struct {
		Name, Member string
		Stopped      bool
	}
	Problem string
	Ticket  string
}

// startPlay returns the page's address, and a function that ends the demo with its tabs still open.
func startPlay(t *testing.T) (address string, interrupt func()) {
	p := startDemo(t, "--play", "--json").prints("\n")
	return decode[struct{ URL string }](t, p.stdout.String()).URL, func() { p.signal(syscall.SIGINT).exits(exitOK) }
}

func openTab(t *testing.T, address string) *websocket.Conn {
	t.Helper()
	return openTabWith(t, address, "")
}

func openTabWith(t *testing.T, address, ticket string) *websocket.Conn {
	t.Helper()
	tab, _, err := websocket.Dial(t.Context(), address+"seat?ticket="+ticket, nil) //nolint:bodyclose // Dial closes it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tab.CloseNow() })
	return tab
}

// hear returns a tab's first news that is as wanted.
func hear(t *testing.T, tab *websocket.Conn, wanted func(tabNews) bool) tabNews {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for {
		var news tabNews
		if err := wsjson.Read(ctx, tab, &news); err != nil {
			t.Fatal(err)
		}
		if wanted(news) {
			return news
		}
	}
}

func anyNews(tabNews) bool { return true }

func TestPlayGivesEachTabANodeUpToItsCap(t *testing.T) {
	t.Parallel()
	address, interrupt := startPlay(t)
	defer interrupt()
	var tabs []*websocket.Conn
	members := map[string]bool{}
	for range play.MaxPlayers {
		tab := openTab(t, address)
		info := hear(t, tab, anyNews).Address
		client, err := dial(t.Context(), info, remote.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if err := client.Call(t.Context(), "room.enter", params{"room": "Island"}, nil); err != nil {
			t.Error(err)
		}
		tabs, members[client.Member()] = append(tabs, tab), true
		client.Close()
	}
	equal(t, "members", len(members), play.MaxPlayers)
	contains(t, hear(t, openTab(t, address), anyNews).Problem, "full at 6 players")

	last := tabs[len(tabs)-1]
	for problem, order := range map[string]params{"there is no order": {"do": "dance"}, "no node of the demo": {"do": "stop", "member": "nobody"}} {
		if err := wsjson.Write(t.Context(), last, order); err != nil {
			t.Fatal(err)
		}
		contains(t, hear(t, last, func(n tabNews) bool { return n.Problem != "" }).Problem, problem)
	}

	_ = tabs[0].CloseNow()
	hear(t, last, func(n tabNews) bool { return len(n.Nodes) == play.MaxPlayers }) // the host, and one player fewer
	equal(t, "nodes with a newcomer", len(hear(t, openTab(t, address), anyNews).Nodes), play.MaxPlayers+1)
}

func TestPlayKnowsAReloadFromACopyOfATab(t *testing.T) {
	t.Parallel()
	address, interrupt := startPlay(t)
	defer interrupt()
	tab := openTab(t, address)
	first := hear(t, tab, anyNews)

	reloaded := openTabWith(t, address, first.Ticket) // before the old socket is seen to close
	_ = tab.CloseNow()
	equal(t, "member after a reload", hear(t, reloaded, anyNews).Address.Member, first.Address.Member)

	copied := hear(t, openTabWith(t, address, first.Ticket), anyNews)
	equal(t, "a copy is the same member", copied.Address.Member == first.Address.Member, false)
	equal(t, "nodes with a copy", len(copied.Nodes), 3)
}

func TestPlayServesOnlyItsOwnPage(t *testing.T) {
	t.Parallel()
	address, interrupt := startPlay(t)
	defer interrupt()
	for _, c := range []struct {
		path, host, origin string
		status             int
		text               string
	}{
		{"", "", "", http.StatusOK, "<canvas"},
		{"", "localhost:8000", "", http.StatusOK, "<canvas"},
		{"main.js", "", strings.TrimSuffix(address, "/"), http.StatusOK, "collision.slide"},
		{"", "game.example", "", http.StatusForbidden, "own page"},
		{"seat", "game.example", "http://game.example", http.StatusForbidden, "own page"},
		{"seat", "", "https://game.example", http.StatusForbidden, "own page"},
		{"seat", "", "http://localhost:8000", http.StatusForbidden, "own page"},
		{"seat", "", "null", http.StatusForbidden, "own page"},
		{"seat", "", "", http.StatusUpgradeRequired, "WebSocket"},
	} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address+c.path, nil)
		if err != nil {
			t.Fatal(err)
		}
		if req.Host = c.host; c.origin != "" {
			req.Header.Set("Origin", c.origin)
		}
		resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if err != nil || resp.StatusCode != c.status || !strings.Contains(string(body), c.text) {
			t.Errorf("%+v: got %s, %.80q (%v)", c, resp.Status, body, err)
		}
	}
}

func TestPlayPrintsItsAddressOnALineOfItsOwn(t *testing.T) {
	t.Parallel()
	p := startDemo(t, "--play").prints("Ctrl-C")
	if first, _, _ := strings.Cut(p.stdout.String(), "\n"); !regexp.MustCompile(`^Play at http://127\.0\.0\.1:\d+/$`).MatchString(first) {
		t.Errorf("the first line is %q", first)
	}
	p.signal(syscall.SIGINT).exits(exitOK)
}
