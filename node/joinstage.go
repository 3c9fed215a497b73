package node

import "github.com/worldnode/worldnode/replicate"

// JoinStage is how far a join has got.
type JoinStage string

// The stages, in order. A join skips those that it does not need, and never goes back.
const (
	JoinCalling   JoinStage = "calling"   // the members that the invite names
	JoinSearching JoinStage = "searching" // the DHT, for any member
	JoinPunching  JoinStage = "punching"  // a hole to a member who has answered through a public relay
	JoinAsking    JoinStage = "asking"    // a member for admission
	JoinFetching  JoinStage = "fetching"  // the room, whose member this node now is
)

var joinStages = map[replicate.Stage]JoinStage{
	replicate.Calling: JoinCalling, replicate.Searching: JoinSearching, replicate.Punching: JoinPunching, replicate.Asking: JoinAsking,
}

// Text returns the stage in English, to show to a player.
func (s JoinStage) Text() string {
	return map[JoinStage]string{
		JoinCalling:   "Calling the room's members...",
		JoinSearching: "Looking for the room on the internet...",
		JoinPunching:  "Found a member; getting through the routers...",
		JoinAsking:    "Asking to be admitted...",
		JoinFetching:  "Receiving the room...",
	}[s]
}

// JoinOptions is for Node.JoinWith.
type JoinOptions struct {
	// Progress, if set, is called at each stage, one call at a time, and not after the join has returned. It must not block.
	// A node that is in the room already goes through none.
	Progress func(JoinStage)
}

func (o JoinOptions) report(stage JoinStage) {
	if o.Progress != nil {
		o.Progress(stage)
	}
}
