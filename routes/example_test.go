package routes_test

import (
	"fmt"

	"github.com/worldnode/worldnode/routes"
)

func ExampleTable_Resolve() {
	route := routes.Default().Resolve("world:objects:ana:lamp")
	fmt.Println(route.Row.Pattern(), route.Channel(), route.Row.Role, route.MapScoped, route.Author)
	// Output: world:objects:* durable peer true ana
}

func ExampleParse() {
	_, err := routes.Parse([]byte(`[[route]]
prefix = "world:doors:"
channel = "real-time"
role = ""
map_scope = ""
`))
	fmt.Println(err)
	// Output:
	// line 1: the row for "world:doors:*" has no author; add author = [] for shared keys, or the prefixes that the owner's id follows
	// line 3: unknown channel "real-time" (did you mean "realtime"?); the channels are realtime, durable, both
}
