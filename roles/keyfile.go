package roles

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"

	"github.com/worldnode/worldnode/routes/textfile"
)

const maxKeyFile = 4 << 20 // an export also says how to find each room

var (
	secretLine      = regexp.MustCompile(`(?i)worldnode-secret-1-([0-9a-f]{64})([0-9a-f]{8})`)
	newerSecretLine = regexp.MustCompile(`(?i)worldnode-secret-[2-9]-`)
)

// Export returns the identity as a small text file. Whoever has it is this member.
func (id *Identity) Export() []byte {
	seed := id.Seed()
	return fmt.Appendf(nil, "# The private key of worldnode member %s.\n# Whoever has this file is that member. Back it up, and show it to nobody.\nworldnode-secret-1-%x%x\n",
		id.member, seed, id.member[:4])
}

// ParseIdentity reads what Export wrote. Its errors never quote the text.
func ParseIdentity(text []byte) (*Identity, error) {
	if len(text) > maxKeyFile {
		return nil, TooLarge.Errorf("the file has %d bytes, far more than an identity; choose the file that identity export wrote", len(text))
	}
	plain := string(textfile.Decode(text))
	found := secretLine.FindStringSubmatch(plain)
	if found == nil && newerSecretLine.MatchString(plain) {
		return nil, Protocol.Errorf("the identity is from a newer version of worldnode; upgrade this one")
	}
	if found == nil {
		return nil, Invalid.Errorf("no whole identity is in it: expected a line of worldnode-secret-1- and 72 letters and digits; restore it from a backup")
	}
	seed, _ := hex.DecodeString(found[1]) // the pattern has checked it
	id := NewIdentity([32]byte(seed))
	if !strings.EqualFold(found[2], hex.EncodeToString(id.member[:4])) {
		return nil, Invalid.Errorf("the identity is damaged: some characters were changed; restore it from a backup")
	}
	return id, nil
}
