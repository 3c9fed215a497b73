package keyspace

import (
	"cmp"
	"errors"
	"time"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/internal/diag"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/secret"
	"github.com/worldnode/worldnode/state/value"
)

// maxMoving bounds the keys of a session whose change of channel is on its way to the disk.
const maxMoving = 4096

// ErrBusy means that a write has done nothing, and is to be made again once its session is idle. Either the
// commit queue is full, which is backpressure, or the channel of one of its keys depends on an earlier write.
var ErrBusy = errors.New("the view's earlier writes must reach the disk first")

// Principal is the member for whom a session acts.
type Principal interface {
	// Identity returns who it is and, if that is a guest, what signs for it.
	Identity() (member roles.Member, guest *roles.Identity)
	// Writer returns it as the gate sees it just now for a key of some route and scope, or why it can write nothing.
	Writer(route routes.Route, scope string) (roles.Writer, error)
	// Keyring returns what seals and opens its private values.
	Keyring() *secret.Keyring
}

// Write sets a key to a value, erases it, or adds to it.
type Write struct {
	Key     string
	Value   value.Value   // nil erases, unless there is an Add
	Durable bool          // store it, or else refuse it
	Private bool          // seal it, or else refuse it
	TTL     time.Duration // the value's lifetime, or 0
	Add     *Add
}

// Add is an amount, and the bounds on the sum if there are any.
type Add struct {
	Amount   int64
	Min, Max *int64
}

// at returns the write as the log takes it at some time by the room's clock.
func (w Write) at(roomTime int64) state.Write {
	durable := state.Write{Key: w.Key, Value: w.Value}
	if w.TTL != 0 {
		durable.Expires = max(roomTime, 0) + max(w.TTL.Microseconds(), 1)
	}
	if w.Add != nil {
		durable.Add = &w.Add.Amount
	}
	return durable
}

// Session is one view's writes to a keyspace, or with the ID 0 those that a member makes without a view.
type Session struct {
	ID     uint64 // its realtime keys leave with it
	Map    string
	Member roles.Member // its principal

	guest     *roles.Identity
	series    cells.Series
	keys      *Keyspace
	principal Principal
	writing   int             // durable calls that are not done
	moving    map[string]bool // the keys whose channel those change
}

// NewSession returns a session in a map.
func (ks *Keyspace) NewSession(id uint64, principal Principal, mapID string) *Session {
	member, guest := principal.Identity()
	return &Session{
		ID: id, Map: mapID, Member: member, guest: guest, series: cells.SeriesOf(member, ks.cfg.Run),
		keys: ks, principal: principal, moving: map[string]bool{},
	}
}

// Signer returns the identity of the guest for whom the session acts, as state.Update.As takes it, or nil.
func (s *Session) Signer() *roles.Identity { return s.guest }

// IsGuest reports whether there is one.
func (s *Session) IsGuest() bool { return s.guest != nil }

// Guest returns that guest, or the zero Member.
func (s *Session) Guest() roles.Member {
	if s.guest == nil {
		return roles.Member{}
	}
	return s.Member
}

// Idle reports whether all of the session's durable writes are done. Its view makes no call other than Set and Batch unless
// they are. That is what lets it read its own writes, and what puts those ahead of its messages, its releases and its moves.
func (s *Session) Idle() bool { return s.writing == 0 }

// Set writes a key on the channel that its route gives it, and returns that channel. If that is durable
// or both, done is called once the write is on disk or has failed. The key has passed roles.CheckKey,
// and the write has no lifetime and no Add, which are for Batch.
func (s *Session) Set(w Write, done func(error)) (_ routes.Channel, err error) {
	defer s.noteRefusal(&w.Key, &err)
	ks, call := s.keys, s.newCall()
	k, err := s.lookUp(w.Key)
	if err != nil {
		return 0, err
	}
	channel := k.channelOf(w)
	if err := call.gate(&k, channel); err != nil {
		return 0, err
	}
	if w, err = s.seal(&k, w); err != nil {
		return 0, err
	}
	if channel == routes.Durable {
		call.add(&k, w)
		return channel, call.queue(withoutSum(done))
	}
	if channel == routes.Both { // once its realtime half has gone, it is too late to refuse
		if err := cmp.Or(s.checkQueue(), ks.cfg.Writable()); err != nil {
			return 0, err
		}
	} else if k.route.Row == nil && ks.Unrouted.Note(call.Permit.Members.Table, diag.Place{Map: k.scope, Key: k.name}) {
		ks.cfg.Log.Warn("a key matches no route, so it is realtime and will not be saved; add a row for it to the route table", "key", k.name)
	}
	err = ks.cfg.Realtime.Set(call.now, state.RealtimeWrite{
		Map: k.scope, Key: w.Key, Value: w.Value, Version: state.NextVersion(call.now, k.top()), Guest: s.Guest(), View: s.ID, Kept: k.kept(), Fleeting: channel == routes.Both,
	})
	if err != nil || channel == routes.Realtime {
		return channel, err
	}
	call.add(&k, w) // which comes to the same version, so the durable half takes over from the realtime one
	return channel, call.queue(withoutSum(done))
}

// Move promotes a key to the durable channel, or demotes it to the realtime one. Unless it
// returns an error it calls done, at once if the key's value is on that channel already.
func (s *Session) Move(name string, to routes.Channel, done func(error)) (err error) {
	defer s.noteRefusal(&name, &err)
	ks, call := s.keys, s.newCall()
	k := ks.resolve(s.Map, name)
	if err := cmp.Or(ks.readDurable(&k), call.gate(&k, routes.Both)); err != nil {
		return err
	}
	switch current := k.winner(); {
	case !k.route.Movable():
		return roles.Invalid.Errorf("%q is on a `both` row, so it is always on both channels", name)
	case current.Value == nil:
		return roles.NotFound.Errorf("%q has no value; set it first", name)
	case current.Channel == to:
		done(nil)
		return nil
	case current.Expires != 0:
		return roles.Invalid.Errorf("%q has a lifetime, which a realtime value cannot keep; set it without one first", name)
	case to == routes.Durable:
		call.add(&k, Write{Key: name, Value: current.Value})
	default: // it is erased from the log, and then set again as a kept key, just above the erase
		if err := ks.cfg.Realtime.CheckFits(s.Guest(), k.scope, name, current.Value); err != nil {
			return err
		}
		call.add(&k, Write{Key: name})
		call.then = func() error {
			if err := ks.readDurable(&k); err != nil {
				return err
			}
			return ks.cfg.Realtime.Set(ks.cfg.Now(), state.RealtimeWrite{Map: k.scope, Key: name, Value: current.Value, Version: k.durableTop + 1, Guest: s.Guest(), Kept: true})
		}
	}
	return call.queue(withoutSum(done))
}

// CanSet returns nil if Set would pass the gate for a key now, and otherwise why not.
func (s *Session) CanSet(name string) error {
	k, err := s.lookUp(name)
	if err != nil {
		return err
	}
	call := s.newCall()
	if err = call.gate(&k, k.channelOf(anySet)); err == nil && k.route.Private() {
		_, err = k.owner()
	}
	return err
}

// CanStore returns nil if a durable write of a key in a scope would pass the gate now, and otherwise why not.
func (s *Session) CanStore(scope, name string) error {
	call := s.newCall()
	return call.gate(&key{name: name, scope: scope, route: call.Permit.Members.Table.Resolve(name)}, routes.Durable)
}

// lookUp reads as much of a key as a write needs. For the usual durable write that is nothing of the disk.
func (s *Session) lookUp(name string) (key, error) {
	k := s.keys.resolve(s.Map, name)
	switch {
	case s.moving[name] || len(s.moving) >= maxMoving:
		return k, ErrBusy
	case k.realtime.Version == 0 && k.route.Channel() == routes.Durable:
		return k, nil
	}
	err := s.keys.readDurable(&k)
	return k, err
}

// checkQueue lets an idle session into a full queue, so that each gets its turn however busy the others are.
func (s *Session) checkQueue() error {
	if s.keys.cfg.Durable.Full() && !s.Idle() {
		return ErrBusy
	}
	return nil
}

func (s *Session) noteRefusal(key *string, err *error) {
	if *err != nil {
		s.keys.Refuse(s.Member, s.Map, *key, *err)
	}
}

// call gathers the durable writes of one Set, Batch or Move, with the gate's permit for them.
type call struct {
	state.Call
	session *Session
	// All its writes have one date, or another member's batch could fall between two of them and win only some.
	now      time.Time
	roomTime int64 // from which its lifetimes count, once it has one
	size     int
	moved    []string     // the keys whose channel it changes
	then     func() error // as in commitq.Job
}

func (s *Session) newCall() call {
	// Whether it is the simulator is settled here. Should the membership change before the call is signed, the log judges it as a receiver will.
	return call{session: s, now: s.keys.cfg.Now(), Call: state.Call{Map: s.Map, Simulator: true, Permit: state.Permit{Members: s.keys.cfg.Members()}}}
}

func (c *call) gate(k *key, channel routes.Channel) error {
	writer, err := c.session.principal.Writer(k.route, k.scope)
	if err != nil {
		return err
	}
	return c.Permit.Extend(writer, k.scope, k.name, channel)
}

// add dates a write so that it beats the key's realtime side. The log sees to its beating the durable one.
func (c *call) add(k *key, write Write) {
	if write.TTL != 0 && c.roomTime == 0 {
		c.roomTime = c.session.keys.cfg.RoomTime()
	}
	w := write.at(c.roomTime)
	w.MinVersion = state.NextVersion(c.now, k.realtime.Version)
	c.Writes, c.size = append(c.Writes, w), c.size+len(w.Key)+len(w.Value)
	if k.movedBy(w) {
		c.moved = append(c.moved, w.Key)
	}
}

func withoutSum(done func(error)) func(int64, error) { return func(_ int64, err error) { done(err) } }

func (c *call) queue(done func(sum int64, err error)) error {
	s, durable, sum := c.session, c.Call, int64(0)
	job := &commitq.Job{Size: c.size, Then: c.then, Apply: func(u *state.Update) (err error) {
		if durable, err = cells.WithDrops(u, durable, s.Series()); err == nil {
			sum, err = u.Add(durable)
		}
		return err
	}}
	return s.queue(job, durable.Writes[0].Key, c.moved, func(err error) { done(sum, err) })
}

// queue adds one of the session's durable writes to the commit queue. Should it fail, that is noted under the key name.
func (s *Session) queue(job *commitq.Job, name string, moved []string, done func(error)) error {
	if err := s.checkQueue(); err != nil {
		return err
	}
	s.writing++
	for _, name := range moved {
		s.moving[name] = true
	}
	if apply := job.Apply; s.guest != nil {
		job.Apply = func(u *state.Update) error { return u.As(s.guest, apply) }
	}
	mapID := s.Map
	job.Done = func(err error) {
		s.writing--
		if s.Idle() {
			clear(s.moving)
		}
		if err != nil {
			s.keys.Refuse(s.Member, mapID, name, err)
		}
		done(err)
	}
	s.keys.cfg.Durable.Add(job)
	return nil
}
