package chaos

import (
	"errors"
	"testing"
)

func TestEveryKindOfDisagreementIsNoticed(t *testing.T) {
	anas, bos := leader{"ana", "ana", 3}, leader{"bo", "bo", 3}
	own, stray := place{"", "live:room:own:1"}, place{"", "live:room:own:9"}
	for name, c := range map[string]struct {
		spoil func(n []nodeState, g []gameState)
		want  error
	}{
		"none":                     {func([]nodeState, []gameState) {}, nil},
		"a link one way":           {func(n []nodeState, _ []gameState) { n[1].peers = nil }, errApart},
		"a join unfinished":        {func(n []nodeState, _ []gameState) { n[1].joining = true }, errApart},
		"two digests":              {func(n []nodeState, _ []gameState) { n[1].digest = "other" }, errDigests},
		"two authorities":          {func(n []nodeState, _ []gameState) { n[1].leader = bos }, errAuthorities},
		"no authority":             {func(n []nodeState, _ []gameState) { n[0].leader, n[1].leader = leader{}, leader{} }, errAuthorities},
		"two in a map":             {func(_ []nodeState, g []gameState) { g[1].leaders["cave"] = anas }, errAuthorities},
		"a game's key is stale":    {func(_ []nodeState, g []gameState) { g[0].wrote[own] = 2 }, errKeys},
		"a key outlives its game":  {func(_ []nodeState, g []gameState) { g[0].hashes[stray], g[1].hashes[stray] = 1, 1 }, errKeys},
		"a game was told too much": {func(_ []nodeState, g []gameState) { g[1].hashes[gate] = 1 }, errKeys},
	} {
		nodes := []nodeState{{"ana", []string{"bo"}, false, "d", anas}, {"bo", []string{"ana"}, false, "d", anas}}
		game := func() gameState {
			return gameState{"game", "cave", map[string]leader{"": anas, "cave": bos}, holding(own, 1), map[place]hash{}}
		}
		games := []gameState{game(), game()}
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
