package roles

import (
	"cmp"
	"errors"
	"reflect"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/worldnode/worldnode/routes"
)

const (
	entryFormat  = 1
	entryDomain  = "worldnode entry"
	maxEntrySize = 512 << 10
	maxNameSize  = 128

	// MaxHeads bounds the heads that an entry or a commit names.
	MaxHeads = 64
)

// Kind is what an entry does.
type Kind uint8

// The kinds, each with the fields of Change that it uses.
const (
	Create    Kind = iota + 1 // Text (the room's name), Name (the owner's), Table, Key (a nonce)
	Invite                    // Key, Role, Expires, Uses
	Revoke                    // Invite
	Admit                     // Member, Invite, Proof, Name, Guest
	SetRole                   // Member, Role (None bans), Keep, SparesInvites
	SetRoutes                 // Table, Keep
	SetName                   // Name: the signer's display name
	Merge                     // nothing: it only joins heads
	// The room's settings. Each is chosen apart from the others.
	SetRoomName      // Text
	SetAuthorityRole // Role, Keep
	MarkHost         // Member, Host
	SetRelays        // Relays
	SetFailover      // Member: the one host that may decide, or nobody to let any authority

	Checkpoint // Parts, Replaces
	Transfer   // Member (the new owner), Keep
	Replace    // Member (who is retired), With, Keep
	SetQuota   // Quota
)

var kindNames = [...]string{
	"", "create", "invite", "revoke", "admit", "set_role", "set_routes", "set_name", "merge",
	"set_room_name", "set_authority_role", "mark_host", "set_relays", "set_failover",
	"checkpoint",
	"transfer", "replace", "set_quota",
}

func (k Kind) String() string {
	if int(k) >= len(kindNames) {
		return ""
	}
	return kindNames[k]
}

// SetsRole reports whether an entry gives its Member its Role. A replacement is a ban that revokes no invite.
func (k Kind) SetsRole() bool { return k == SetRole || k == Replace }

// Change is the part of an entry that its signer chooses. Field numbers are never reused.
type Change struct {
	Kind    Kind        `cbor:"6,keyasint"`
	Member  Member      `cbor:"7,keyasint,omitzero"`
	Role    routes.Role `cbor:"8,keyasint,omitzero"`
	Name    string      `cbor:"9,keyasint,omitzero"`
	Text    string      `cbor:"10,keyasint,omitzero"`
	Table   []byte      `cbor:"11,keyasint,omitempty"`
	Key     Member      `cbor:"12,keyasint,omitzero"`
	Invite  ID          `cbor:"13,keyasint,omitzero"`
	Expires int64       `cbor:"14,keyasint,omitzero"` // Unix milliseconds; 0 is never
	Uses    uint32      `cbor:"15,keyasint,omitzero"` // 0 is any number
	Proof   []byte      `cbor:"16,keyasint,omitempty"`
	Keep    []ID        `cbor:"17,keyasint,omitempty"` // the keep-list's pages
	Host    bool        `cbor:"18,keyasint,omitzero"`
	Relays  []Pass      `cbor:"19,keyasint,omitempty"`

	Parts    []ID `cbor:"20,keyasint,omitempty"` // of a checkpoint's manifest
	Replaces []ID `cbor:"21,keyasint,omitempty"` // the checkpoints that it restates too

	With Member `cbor:"22,keyasint,omitzero"`
	// SparesInvites keeps a lower role from revoking the invites that its member made or came in by.
	SparesInvites bool `cbor:"23,keyasint,omitzero"`

	Quota uint64 `cbor:"24,keyasint,omitzero"` // bytes; 0 is no limit
	// Inherits makes the keep-list include all that the entries in its past keep, of those that count there.
	Inherits bool `cbor:"25,keyasint,omitzero"`
	// Guest admits the member as a guest of the entry's signer.
	Guest bool `cbor:"26,keyasint,omitzero"`
}

// entryBody is what is signed.
type entryBody struct {
	Format  uint8  `cbor:"1,keyasint"`
	Room    ID     `cbor:"2,keyasint,omitzero"` // absent from the first entry, which makes it
	Signer  Member `cbor:"3,keyasint"`
	Parents []ID   `cbor:"4,keyasint,omitempty"`
	Time    int64  `cbor:"5,keyasint"` // the signer's clock in Unix milliseconds: shown, never trusted
	Change
}

// Entry is a well-formed membership entry whose signatures have been checked.
// It is never modified once its pages are complete.
type Entry struct {
	entryBody
	ID    ID
	Raw   []byte
	Pages [][]byte // the keep-list, in the order of Keep

	table *routes.Table
}

// ParseEntry checks the shape and signature of an entry from a peer.
func ParseEntry(raw []byte) (*Entry, error) {
	if len(raw) > maxEntrySize {
		return nil, TooLarge.Errorf("a membership entry of %d bytes is over the limit of %d", len(raw), maxEntrySize)
	}
	e, err := decodeEntry(raw, Unseal)
	if err != nil {
		return nil, err
	}
	if !VerifySeals(entryDomain, Sealed{e.Signer, raw})[0] {
		return nil, Invalid.Errorf("entry %s has a bad signature", e.ID)
	}
	return e, nil
}

// LoadEntry is ParseEntry for bytes that have passed it before.
func LoadEntry(raw []byte) (*Entry, error) { return decodeEntry(raw, UnsealTrusted) }

func decodeEntry(raw []byte, unseal func([]byte, any) error) (*Entry, error) {
	e := &Entry{ID: Hash(raw), Raw: raw}
	if err := unseal(raw, &e.entryBody); err != nil {
		return nil, cmp.Or(checkNotNewer(raw), err)
	}
	if err := e.checkShape(); err != nil {
		return nil, err
	}
	if e.Kind == Create || e.Kind == SetRoutes {
		var err error
		if e.table, err = routes.Decode(e.Table); errors.Is(err, errors.ErrUnsupported) {
			return nil, Protocol.Errorf("%w", err)
		} else if err != nil {
			return nil, Invalid.Errorf("the entry's route table: %w", err)
		}
	}
	return e, nil
}

func (e *Entry) checkShape() error {
	if e.Format != entryFormat || e.Kind.String() == "" {
		return cmp.Or(checkNotNewer(e.Raw), Invalid.Errorf("the entry has no format, or no kind"))
	}
	first := e.Kind == Create
	switch {
	case first != (len(e.Parents) == 0) || first != (e.Room == ID{}):
		return Invalid.Errorf("every entry but the first names its room and its parents")
	case len(e.Parents) > MaxHeads || !ascending(e.Parents):
		return Invalid.Errorf("an entry names at most %d parents, in order", MaxHeads)
	case len(e.Keep) > maxKeepPages:
		return TooLarge.Errorf("a keep-list has at most %d pages", maxKeepPages)
	case !reflect.DeepEqual(e.Change, e.usedFields()):
		return Invalid.Errorf("a %s entry has a field that does not belong to it", e.Kind)
	case e.Role >= routes.Owner:
		return Forbidden.Errorf("a room has one owner: grant admin, mod, peer or read-only, or transfer the room")
	case e.Kind == Invite && (e.Role == routes.None || e.Expires < 0):
		return Invalid.Errorf("an invite needs a role, and an expiry after 1970")
	case e.Kind == SetAuthorityRole && e.Role < routes.Peer:
		return Invalid.Errorf("authority_role must be peer, mod or admin: read-only members write nothing durable")
	case e.Kind == Admit && len(e.Proof) != proofSize:
		return Invalid.Errorf("the admission has no proof of an invite")
	case e.Kind == Checkpoint:
		return e.checkCheckpoint()
	case e.Kind == Transfer && e.Member == e.Signer:
		return Invalid.Errorf("%s cannot transfer the room to itself; name another member", e.Member)
	case e.Kind == Replace && e.Member == e.With:
		return Invalid.Errorf("%s cannot be replaced with itself; name the identity that takes its place", e.Member)
	case e.Kind == SetQuota:
		return CheckMemberQuota(int64(e.Quota))
	case e.Kind == SetRelays:
		return checkPasses(e.Relays)
	case first || e.Kind == SetRoomName:
		if err := CheckRoomName(e.Text); err != nil {
			return err
		}
	}
	return CheckName(e.Name)
}

// usedFields returns c without the fields that its kind has no use for.
func (c Change) usedFields() Change {
	u := Change{Kind: c.Kind}
	switch c.Kind {
	case Create:
		u.Text, u.Name, u.Table, u.Key = c.Text, c.Name, c.Table, c.Key
	case Invite:
		u.Key, u.Role, u.Expires, u.Uses = c.Key, c.Role, c.Expires, c.Uses
	case Revoke:
		u.Invite = c.Invite
	case Admit:
		u.Member, u.Invite, u.Proof, u.Name, u.Guest = c.Member, c.Invite, c.Proof, c.Name, c.Guest
	case SetRole:
		u.Member, u.Role, u.Keep, u.Inherits = c.Member, c.Role, c.Keep, c.Inherits
		u.SparesInvites = c.SparesInvites
	case SetRoutes:
		u.Table, u.Keep, u.Inherits = c.Table, c.Keep, c.Inherits
	case SetName:
		u.Name = c.Name
	case SetRoomName:
		u.Text = c.Text
	case SetAuthorityRole:
		u.Role, u.Keep, u.Inherits = c.Role, c.Keep, c.Inherits
	case MarkHost:
		u.Member, u.Host = c.Member, c.Host
	case SetQuota:
		u.Quota = c.Quota
	case SetRelays:
		u.Relays = c.Relays
	case Checkpoint:
		u.Parts, u.Replaces = c.Parts, c.Replaces
	case SetFailover:
		u.Member = c.Member
	case Transfer:
		u.Member, u.Keep, u.Inherits = c.Member, c.Keep, c.Inherits
	case Replace:
		u.Member, u.With, u.Keep, u.Inherits = c.Member, c.With, c.Keep, c.Inherits
	}
	return u
}

// CheckName refuses a room or display name that could not be shown as plain
// text on one line. The empty name passes.
func CheckName(name string) error {
	if len(name) > maxNameSize {
		return TooLarge.Errorf("the name has %d bytes and the limit is %d; choose a shorter one", len(name), maxNameSize)
	}
	if !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool {
		return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}) {
		return Invalid.Errorf("the name %+q holds control characters or is not UTF-8; use plain text on one line", name)
	}
	return nil
}

// CheckRoomName is CheckName, and refuses a blank one too.
func CheckRoomName(name string) error {
	if strings.TrimSpace(name) == "" {
		return Invalid.Errorf("a room needs a name")
	}
	return CheckName(name)
}

// SignEntry makes an entry on the given parents; the first entry has neither
// a room nor parents. Its keep-list is keep, for the kinds that have one.
// Whether the signer may make it is for Log.Add to say.
func (id *Identity) SignEntry(room ID, parents []ID, unixMilli int64, c Change, keep []ID) (*Entry, error) {
	var list KeepList
	list.Add(keep)
	return id.SignKeeping(room, parents, unixMilli, c, list)
}

// SignKeeping is SignEntry with a keep-list that has been made already.
func (id *Identity) SignKeeping(room ID, parents []ID, unixMilli int64, c Change, keep KeepList) (*Entry, error) {
	if err := CheckName(c.Name); err != nil { // before encoding, which would garble the complaint
		return nil, err
	}
	if err := CheckName(c.Text); err != nil {
		return nil, err
	}
	c.Keep = append(c.Keep, keep.IDs...)
	e, err := LoadEntry(id.Seal(entryDomain, &entryBody{
		Format: entryFormat, Room: room, Signer: id.member, Parents: parents, Time: unixMilli, Change: c,
	}))
	if err != nil {
		return nil, err
	}
	e.Pages = keep.Pages
	return e, nil
}
