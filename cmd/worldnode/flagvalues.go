package main

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/worldnode/worldnode/node"
)

// lifetime is the value of a flag such as --save-every, in seconds. It is 0 if the flag was left out.
type lifetime int64

const (
	day         = 24 * time.Hour
	maxLifetime = 36500 * day
)

func (l *lifetime) Type() string   { return "DURATION" }
func (l *lifetime) String() string { return strconv.FormatInt(int64(*l), 10) }

// Set takes a Go duration or a number of days. It refuses a bare number, which
// as seconds would turn "save-every = 6" into ten saves in a minute.
func (l *lifetime) Set(text string) error {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	number, inDays := strings.CutSuffix(text, "d")
	seconds, err := strconv.ParseFloat(number, 64)
	switch {
	case err != nil:
		var d time.Duration
		d, err = time.ParseDuration(text)
		seconds = d.Seconds()
	case inDays:
		seconds *= day.Seconds()
	case seconds > 0:
		return fmt.Errorf("give the unit, as in %[1]ss, %[1]sm, %[1]sh or %[1]sd", number)
	}
	if valid := seconds > 0 && seconds <= maxLifetime.Seconds(); err != nil || !valid {
		return errors.New("write a time from 1s to 36500d, such as 30m, 12h or 7d")
	}
	*l = lifetime(math.Ceil(seconds))
	return nil
}

// inviteLifetime is the value of --ttl, in seconds. As in the protocol's ttl_s, 0 is no limit.
type inviteLifetime lifetime

const defaultInviteLifetime = inviteLifetime(node.DefaultInviteTTL / time.Second)

func (l *inviteLifetime) Type() string { return (*lifetime)(l).Type() }

// String spells the lifetime as Set takes it.
func (l *inviteLifetime) String() string {
	switch d := time.Duration(*l) * time.Second; {
	case d == 0:
		return "never"
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	default:
		return d.String()
	}
}

// Set takes a lifetime, or the word "never".
func (l *inviteLifetime) Set(text string) error {
	if strings.EqualFold(strings.TrimSpace(text), "never") {
		*l = 0
		return nil
	}
	if err := (*lifetime)(l).Set(text); err != nil {
		return fmt.Errorf(`%w; or write "never"`, err)
	}
	return nil
}

// describe says how long an invite lasts that was made with this lifetime, and expires at the given time.
func (l inviteLifetime) describe(expires time.Time) string {
	if l == 0 {
		return "and never expires"
	}
	span := l.String()
	if d := time.Duration(l) * time.Second; d%day == 0 {
		span = count(int(d/day), "day")
	}
	return fmt.Sprintf("for %s, until %s", span, expires.Local().Format(time.DateTime+" MST"))
}

// byteSize is the value of a flag that takes a number of bytes, such as 500MB or 2GiB.
type byteSize int64

// A comma is left out because it is a decimal point to some and a separator to others.
var sizeForm = regexp.MustCompile(`^(?i)(\d+ ?b?|\d+(\.\d+)? ?[kmgtp]i?b?)$`)

func (s *byteSize) Type() string { return "SIZE" }

// String is exact: Set reads it back as the same size.
func (s *byteSize) String() string {
	for _, short := range []string{humanize.IBytes(uint64(*s)), humanize.Bytes(uint64(*s))} {
		if n, _ := humanize.ParseBytes(short); n > 0 && n == uint64(*s) {
			return strings.NewReplacer(".0 ", "", " ", "").Replace(short)
		}
	}
	return strconv.FormatInt(int64(*s), 10)
}

func (s *byteSize) Set(text string) error {
	if text = strings.TrimSpace(text); !sizeForm.MatchString(text) {
		return errors.New("write a size such as 500MB or 1.5GiB")
	}
	n, err := humanize.ParseBytes(text)
	if err != nil || n > math.MaxInt64 {
		return errors.New("the largest size is 8191PiB")
	}
	*s = byteSize(n)
	return nil
}

// minRoomLimit catches a size whose unit was left out, under which a room could take no write.
const minRoomLimit = 1_000_000

// roomLimit is the value of --room-limit.
type roomLimit byteSize

func (l *roomLimit) Type() string   { return (*byteSize)(l).Type() }
func (l *roomLimit) String() string { return (*byteSize)(l).String() }

func (l *roomLimit) Set(text string) error {
	if err := (*byteSize)(l).Set(text); err != nil {
		return err
	}
	if *l != 0 && *l < minRoomLimit {
		return fmt.Errorf("%d bytes is under the least limit, 1MB; write a size such as 500MB, or 0 for no limit", *l)
	}
	return nil
}
