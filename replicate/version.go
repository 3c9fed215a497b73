package replicate

import "github.com/worldnode/worldnode/roles"

const wireVersion = 2

// A hello names the oldest version that its sender speaks. A later build offers
// newer ones in a field that this one skips, and falls back when the verdict takes none.

// receiveHello returns only the version and the room of a hello in another version,
// whose other fields may mean anything.
func receiveHello(p *pipe) (h hello, err error) {
	p.within(helloTimeout)
	data, err := readMessage(p, maxHello)
	if err != nil {
		return h, err
	}
	if err = decode(data, &h); err == nil {
		return h, nil
	}
	var lasting struct {
		Version uint     `cbor:"1,keyasint"`
		Room    roles.ID `cbor:"3,keyasint"`
	}
	if decode(data, &lasting) != nil || lasting.Version == wireVersion {
		return h, err
	}
	return hello{Version: lasting.Version, Room: lasting.Room}, nil
}

// refuseVersion tells both sides which must upgrade. m is nil if the hello names no room of this node's.
func refuseVersion(p *pipe, from roles.Member, h hello, m *Mesh) {
	if h.Version < wireVersion {
		v := verdictOf(roles.Protocol.Errorf("the room uses a newer worldnode (peer protocol %d, not %d); upgrade yours", wireVersion, h.Version))
		v.Newer = true
		sendLast(p, v)
		return
	}
	if m != nil && m.welcome(from) {
		m.tasks.run(func() {
			m.h.Session.Refused(from, roles.Protocol.Errorf("it speaks peer protocol %d and this node speaks %d; upgrade this node", h.Version, wireVersion), nil)
		})
	}
	refuse(p, roles.Protocol.Errorf("the member that answered runs an older worldnode (peer protocol %d, not %d) and must upgrade", wireVersion, h.Version))
}
