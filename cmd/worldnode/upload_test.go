package main

import (
	"testing"

	"github.com/worldnode/worldnode/node"
)

func TestUploadRatesAreReadInBitsOrBytes(t *testing.T) {
	for text, want := range map[string]uploadRate{
		"1Mbit": 125_000, "1 Mbit/s": 125_000, "1.5mbit": 187_500, "800kbps": 100_000, "2Mbps": 250_000, "250KB": 250_000, "250kB/s": 250_000, "100KiB": 102_400,
		"125000": 125_000, "0": node.NoLimit,
		"1Mb": 0, "1MBps": 0, "500": 0, "8kbit": 0, "-1": 0, "fast": 0, "1,5Mbit": 0, "": 0,
	} {
		var got, again uploadRate
		if err := got.Set(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q is read as %d, %v; want %d", text, got, err, want)
		} else if err == nil && (again.Set(got.String()) != nil || again != got) {
			t.Errorf("%q is shown as %q", text, got.String())
		}
	}
}
