package routes

import (
	"fmt"
	"slices"

	"github.com/worldnode/worldnode/routes/spelling"
)

// Channel is the set of ways in which a key travels: c&Durable != 0 asks whether
// it is stored. The numbers are part of the encoded table and never change.
type Channel uint8

// The channels.
const (
	Realtime Channel = 1 // sent to live members, never stored
	Durable  Channel = 2 // signed, stored and replicated
	Both     Channel = Realtime | Durable
)

var channelNames = []string{"realtime", "durable", "both"}

func (c Channel) valid() bool { return Realtime <= c && c <= Both }

// String returns the channel's name as a route table spells it.
func (c Channel) String() string {
	if !c.valid() {
		return fmt.Sprintf("Channel(%d)", uint8(c))
	}
	return channelNames[c-1]
}

// MarshalText returns the channel's name. The zero Channel has none.
func (c Channel) MarshalText() ([]byte, error) {
	if !c.valid() {
		return nil, fmt.Errorf("%v is not a channel", c)
	}
	return []byte(c.String()), nil
}

// UnmarshalText reads a channel's name in any letter case, ignoring spaces
// around it.
func (c *Channel) UnmarshalText(text []byte) error {
	s := string(text)
	i := slices.Index(channelNames, fold(s))
	if i < 0 {
		return fmt.Errorf("unknown channel %s%s; the channels are realtime, durable, both",
			quote(s), spelling.DidYouMean(s, channelNames))
	}
	*c = Channel(i + 1)
	return nil
}
