package node

import (
	"fmt"
	"reflect"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
)

// The names of what a node stores for itself, beside what its rooms share. Each room also has an engine.Record.
const (
	nodeRecordName = "node"
	contactsName   = "contacts"      // a room's []roles.Contact
	lastSeenName   = "acquaintances" // a room's []replicate.LastSeen
	rewoundName    = "rewound"       // Home's, for its starter
	// unfinishedName marks a stored room that a save is being loaded into. Nothing
	// else sees such a room, and one that a crash has left is erased at the next start.
	unfinishedName = "unfinished"
)

type nodeRecord struct {
	Name  string   `cbor:"1,keyasint,omitempty"`
	Home  roles.ID `cbor:"2,keyasint"`
	Last  roles.ID `cbor:"3,keyasint"` // the room last used
	Port  int      `cbor:"4,keyasint,omitempty"`
	Addrs [][]byte `cbor:"5,keyasint,omitempty"` // of the last run, for invites made offline
}

// readMetadata leaves into as it is if there is no such metadata.
func (n *Node) readMetadata(room roles.ID, name string, into any) error {
	raw, err := n.store.Metadata(room, name)
	if err == nil && raw != nil {
		err = cbor.Unmarshal(raw, into)
	}
	if err != nil {
		return fmt.Errorf("read the %s metadata: %w", name, err)
	}
	return nil
}

func (n *Node) writeMetadata(room roles.ID, name string, value any) error {
	raw, err := cbor.Marshal(value)
	if err != nil {
		return err
	}
	return n.store.SetMetadata(room, name, raw)
}

// tryMetadata is writeMetadata for what the node can do without, as it must on a full disk.
func (n *Node) tryMetadata(room roles.ID, name string, value any) {
	if err := n.writeMetadata(room, name, value); err != nil {
		n.log.Warn("some metadata was not saved", "name", name, "err", err)
	}
}

// rememberLocked edits the node's record. The caller holds n.changing.
func (n *Node) rememberLocked(edit func(*nodeRecord)) {
	n.mu.Lock()
	before := n.record
	edit(&n.record)
	after := n.record
	n.mu.Unlock()
	if !reflect.DeepEqual(before, after) {
		n.tryMetadata(roles.ID{}, nodeRecordName, after)
	}
}

// contactStore is where a room keeps its members' addresses, and when it last saw each.
type contactStore struct {
	node *Node
	room roles.ID
}

func (s contactStore) SaveContacts(contacts []roles.Contact) {
	s.node.tryMetadata(s.room, contactsName, contacts)
}

func (s contactStore) SaveLastSeen(seen []replicate.LastSeen) {
	s.node.tryMetadata(s.room, lastSeenName, seen)
}

func (s contactStore) LastSeen() (seen []replicate.LastSeen) {
	if err := s.node.readMetadata(s.room, lastSeenName, &seen); err != nil {
		s.node.log.Warn("members are called in no order", "room", s.room.String(), "err", err)
	}
	return seen
}
