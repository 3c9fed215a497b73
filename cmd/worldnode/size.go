package main

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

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
