package sidecar

import (
	"testing"
	"time"

	"github.com/coder/websocket"
)

func TestAnInviteLastsAWeekUnlessToldOtherwise(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, kind websocket.MessageType) {
		owner, _, _, _ := ownerAndMod(t, kind)
		lifetime := func(params obj) string {
			expires, limited := owner.call("invite.create", params)["expires"].(string)
			if !limited {
				return "no limit"
			}
			end, err := time.Parse(time.RFC3339, expires)
			if err != nil {
				t.Fatal(err)
			}
			return time.Until(end).Round(time.Hour).String()
		}
		same(t, lifetime(nil), "168h0m0s")
		same(t, lifetime(obj{"ttl_s": nil}), "168h0m0s")
		same(t, lifetime(obj{"ttl_s": 7200}), "2h0m0s")
		same(t, lifetime(obj{"ttl_s": 0}), "no limit")
		owner.refused("invite.create", obj{"ttl_s": -1}, "invalid", "leave it out for 7 days")
	})
}
