package chaos

import (
	"errors"
	"testing"
)

func TestEveryKindOfDisagreementIsNoticed(t *testing.T) {
	anas, bos := office{"ana", "ana", 3}, office{"bo", "bo", 3}
	own, stray := place{"", "live:room:own:1"}, place{"", "live:room:own:9"}
	for name, c := range map[string]struct {
		spoil func(n []standing, g []outlook)
		want  error
	}{
		"none":                     {func([]standing, []outlook) {}, nil},
		"a link one way":           {func(n []standing, _ []outlook) { n[1].peers = nil }, errApart},
		"a join unfinished":        {func(n []standing, _ []outlook) { n[1].joining = true }, errApart},
		"two digests":              {func(n []standing, _ []outlook) { n[1].digest = "other" }, errDigests},
		"two authorities":          {func(n []standing, _ []outlook) { n[1].office = bos }, errAuthorities},
		"no authority":             {func(n []standing, _ []outlook) { n[0].office, n[1].office = office{}, office{} }, errAuthorities},
		"two in a map":             {func(_ []standing, g []outlook) { g[1].offices["cave"] = anas }, errAuthorities},
		"a game's key is stale":    {func(_ []standing, g []outlook) { g[0].wrote[own] = 2 }, errKeys},
		"a key outlives its game":  {func(_ []standing, g []outlook) { g[0].marks[stray], g[1].marks[stray] = 1, 1 }, errKeys},
		"a game was told too much": {func(_ []standing, g []outlook) { g[1].marks[gate] = 1 }, errKeys},
	} {
		nodes := []standing{{"ana", []string{"bo"}, false, "d", anas}, {"bo", []string{"ana"}, false, "d", anas}}
		game := func() outlook {
			return outlook{"game", "cave", map[string]office{"": anas, "cave": bos}, holding(own, 1), map[place]mark{}}
		}
		games := []outlook{game(), game()}
		games[0].wrote[own] = 1
		c.spoil(nodes, games)
		got := nodesAgree(nodes)
		if got == nil {
			got = gamesAgree(nodes, games)
		}
		if !errors.Is(got, c.want) {
			t.Errorf("%s gave %v, want %v", name, got, c.want)
		}
	}
}
