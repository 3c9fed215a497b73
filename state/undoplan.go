package state

import (
	"iter"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/packed"
	"github.com/worldnode/worldnode/state/value"
)

// Reversal is what undoing a member does to one key.
type Reversal struct {
	Record                  // what the key holds now, with the member's write
	Back        value.Value // what the key goes back to; nil erases it
	BackExpires int64
	// Forgotten means that the key had an earlier value of the member's own, which
	// the history no longer holds. The key is left as it is.
	Forgotten bool
}

// UndoPlan is the reversals of an undo, by map and key. There may be millions.
type UndoPlan struct{ list packed.List[packedReversal] }

// packedReversal has its values as plain bytes, since a value's own encoding does not tell nil from null.
type packedReversal struct {
	_                    struct{} `cbor:",toarray"`
	Map, Key             string
	Value, Back          []byte
	Version              Version
	Writer               roles.Member
	Tag                  Tag
	Expires, BackExpires int64
	Forgotten            bool
}

// planKey sorts as comparePlaces does, since no map's id has a NUL.
func planKey(mapID, key string) string { return mapID + "\x00" + key }

func (p *UndoPlan) add(r Reversal) {
	p.list.Append(planKey(r.Map, r.Key), packedReversal{
		Map: r.Map, Key: r.Key, Value: r.Value, Back: r.Back, Version: r.Version, Writer: r.Writer, Tag: r.Tag,
		Expires: r.Expires, BackExpires: r.BackExpires, Forgotten: r.Forgotten,
	})
}

// Len returns the number of keys.
func (p *UndoPlan) Len() int { return p.list.Len() }

// At returns the i'th reversal.
func (p *UndoPlan) At(i int) Reversal {
	r := p.list.At(i)
	now := Record{Map: r.Map, Key: r.Key, Value: r.Value, Version: r.Version, Writer: r.Writer, Tag: r.Tag, Expires: r.Expires}
	return Reversal{now, r.Back, r.BackExpires, r.Forgotten}
}

// All yields the reversals in order.
func (p *UndoPlan) All() iter.Seq[Reversal] {
	return func(yield func(Reversal) bool) {
		for i := 0; i < p.Len() && yield(p.At(i)); i++ {
		}
	}
}

// Find returns the index of a key's reversal.
func (p *UndoPlan) Find(mapID, key string) (i int, found bool) {
	return p.list.Search(planKey(mapID, key))
}
