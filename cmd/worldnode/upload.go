package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/worldnode/worldnode/node"
)

// uploadRate is the value of --upload, as node.Options has it. Lines are sold in bits and files are measured in bytes, so it takes both.
type uploadRate int64

var (
	bitsForm      = regexp.MustCompile(`^(?i)(\d+(?:\.\d+)? ?[kmg]?)(?:bits?(?:/s)?|(?-i:bps))$`)
	ambiguousForm = regexp.MustCompile(`[KMG]b(/s)?$`)

	errUploadForm = errors.New("write a rate such as 500kbit, 2Mbit or 250KB, or 0 for no limit")
)

func (r *uploadRate) Type() string { return "RATE" }

func (r *uploadRate) String() string {
	switch *r {
	case 0:
		return ""
	case node.NoLimit:
		return "0"
	}
	return strconv.FormatInt(int64(*r), 10) + "B"
}

func (r *uploadRate) Set(text string) error {
	text, perByte := strings.TrimSpace(text), uint64(1)
	if bits := bitsForm.FindStringSubmatch(text); bits != nil {
		text, perByte = bits[1]+"B", 8
	} else if ambiguousForm.MatchString(text) {
		return errUploadForm
	}
	var size byteSize
	if size.Set(strings.TrimSuffix(text, "/s")) != nil {
		return errUploadForm
	}
	switch rate := uint64(size) / perByte; {
	case size == 0:
		*r = node.NoLimit
	case rate < node.MinUpload:
		return errors.New("the least is " + humanize.SI(8*node.MinUpload, "bit") + "; " + errUploadForm.Error())
	default:
		*r = uploadRate(rate)
	}
	return nil
}
