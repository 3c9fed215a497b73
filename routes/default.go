package routes

import (
	_ "embed"
	"sync"
)

//go:embed default.toml
var defaultText string

var defaultTable = sync.OnceValue(func() *Table { return must(Parse([]byte(defaultText))) })

// Default returns the table that a room gets unless it is given another.
func Default() *Table { return defaultTable() }

// DefaultText returns the default table as commented TOML, a starting point for
// a game's own.
func DefaultText() string { return defaultText }
