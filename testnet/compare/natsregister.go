package main

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// retryPause returns how long a player waits after its try'th conflict.
type retryPause func(try int) time.Duration

// backOff pauses as the update of worldnode's Go client does.
func backOff(try int) time.Duration {
	if try <= 2 {
		return 0
	}
	return rand.N(time.Duration(min(try-2, 20)) * time.Millisecond)
}

func atOnce(int) time.Duration { return 0 }

// natsRegisters gives each player a connection of its own to one server, which syncs every write.
func natsRegisters(pause retryPause) openRegisters {
	return func(t *trial, players int) (tb table) {
		server := t.startNATS(true)
		t.newBucket(server)
		for range players {
			kv, err := t.dialJetStream(server).KeyValue(t.ctx, bucket)
			t.check(err)
			tb.players = append(tb.players, natsRegister{t, kv, pause})
		}
		return tb
	}
}

type natsRegister struct {
	t     *trial
	kv    jetstream.KeyValue
	pause retryPause
}

func (r natsRegister) read() (count uint64, swap func() bool) {
	const key = "chest"
	var revision uint64
	if entry, err := r.kv.Get(r.t.ctx, key); !errors.Is(err, jetstream.ErrKeyNotFound) {
		r.t.check(err)
		count, revision = binary.BigEndian.Uint64(entry.Value()), entry.Revision()
	}
	return count, func() bool {
		_, err := r.kv.Update(r.t.ctx, key, counted(count+1), revision)
		if errors.Is(err, jetstream.ErrKeyExists) { // which is how it says that the revision differs
			return false
		}
		r.t.check(err)
		return true
	}
}

func (r natsRegister) increment() bool {
	const maxTries = 256
	for try := 1; try <= maxTries; try++ {
		if _, swap := r.read(); swap() {
			return true
		}
		time.Sleep(r.pause(try))
	}
	return false
}
