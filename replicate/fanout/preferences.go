package fanout

import (
	"math"
	"slices"

	"github.com/worldnode/worldnode/roles"
)

// Limits on one member's Preferences.
const (
	MaxSpheres = 16
	MaxHosts   = 4
)

// Preferences is what a member tells its peers about how to send to it. It is never modified once made.
type Preferences struct {
	// Focus is where it wants positions at their full rate. With none, that is everywhere.
	Focus []Sphere `cbor:"1,keyasint,omitempty"`
	// Hosts is the preferred hosts that it hears, and so takes other members' keys from.
	Hosts []Short `cbor:"2,keyasint,omitempty"`
	// Forwards is set by a preferred host. Upload is then its budget in bytes a second, or 0 if it has none.
	Forwards bool  `cbor:"3,keyasint,omitempty"`
	Upload   int64 `cbor:"4,keyasint,omitempty"`
	// Direct is set if another member shares its Short.
	Direct bool `cbor:"5,keyasint,omitempty"`
}

// Check refuses a member's preferences that are past a limit.
func (p *Preferences) Check() error {
	if len(p.Focus) > MaxSpheres || len(p.Hosts) > MaxHosts {
		return roles.TooLarge.Errorf("the peer names more than %d places in its focus, or more than %d hosts", MaxSpheres, MaxHosts)
	}
	return nil
}

// Equal reports whether two say the same.
func (p *Preferences) Equal(o *Preferences) bool {
	return slices.Equal(p.Focus, o.Focus) && slices.Equal(p.Hosts, o.Hosts) && p.Forwards == o.Forwards && p.Upload == o.Upload && p.Direct == o.Direct
}

// wants reports whether a point is in the focus.
func (p *Preferences) wants(point [3]float64) bool {
	return len(p.Focus) == 0 || slices.ContainsFunc(p.Focus, func(s Sphere) bool { return s.Contains(point) })
}

// Sphere is a part of the world.
type Sphere struct {
	_      struct{} `cbor:",toarray"`
	Centre [3]float64
	Radius float64
}

// A focus follows its player, and peers hear of it twice a second at most. So they are told of a sphere that is
// larger by one part in margin, and of another once the focus has used up half of that.
const margin = 8

// Padded returns the sphere that peers are told of.
func (s Sphere) Padded() Sphere { return Sphere{Centre: s.Centre, Radius: s.Radius + s.Radius/margin} }

// StillFits reports whether a Padded sphere will do for a focus as it is now.
func (s Sphere) StillFits(focus Sphere) bool {
	return s.Radius == focus.Padded().Radius && distance(s.Centre, focus.Centre) <= focus.Radius/margin/2
}

// Contains reports whether a point is in the sphere. One that is not a number is everywhere.
func (s Sphere) Contains(point [3]float64) bool { return !(distance(s.Centre, point) > s.Radius) }

// Holds reports whether the centre of another sphere is in this one.
func (s Sphere) Holds(other Sphere) bool { return distance(s.Centre, other.Centre) <= s.Radius }

func distance(a, b [3]float64) float64 {
	x, y, z := a[0]-b[0], a[1]-b[1], a[2]-b[2]
	return math.Sqrt(x*x + y*y + z*z)
}
