package main

import (
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
)

// pair is a writer of durable keys, and a reader on another replica or connection.
type pair struct {
	// put begins a write of the i'th key. wait returns once the writer has its answer.
	put func(i int) (wait func())
	// profile is as a sidecar's, and may be nil.
	profile func() (stop func())
}

// openPair starts a pair whose reader calls seen, from one goroutine, once it has a key's value.
type openPair func(t *trial, seen func(key string)) pair

func worldnodePair(t *trial, seen func(string)) pair {
	nodes := t.newRoom(2)
	writer := nodes[0].enter(roomName)
	nodes[1].enter(roomName).follow(roomWide, func(e remote.Entry) { seen(e.Key) })
	return pair{
		put:     func(i int) func() { return writer.set(keyOf(roomWide, i)) },
		profile: profiles(map[string]*sidecar{"writer": nodes[0], "reader": nodes[1]}),
	}
}

// firstSights opens a pair, and sends the time whenever the reader has another step of different keys.
func firstSights(t *trial, open openPair, step int) (pair, <-chan time.Time) {
	known, sights := map[string]bool{}, make(chan time.Time, 1)
	p := open(t, func(key string) {
		if !known[key] {
			known[key] = true
			if len(known)%step == 0 {
				send(t, sights, time.Now())
			}
		}
	})
	if p.profile == nil {
		p.profile = profiles(nil)
	}
	return p, sights
}

// latency makes one write at a time, after a tenth as many to warm up.
func latency(open openPair) workload {
	const writes = 2000
	return func(t *trial) figures {
		p, sights := firstSights(t, open, 1)
		n := t.size(writes)
		one := func(i int) float64 {
			began := time.Now()
			p.put(i)()
			return millis(receive(t, sights).Sub(began))
		}
		for i := range n/10 + 1 {
			one(n + i)
		}
		defer p.profile()()
		samples := make([]float64, n)
		for i := range samples {
			samples[i] = one(i)
		}
		return figures{"p50": quantile(samples, 0.5), "p99": quantile(samples, 0.99)}
	}
}

// throughput lasts until the writer has every answer and the reader every value.
func throughput(open openPair, writes int) workload {
	return func(t *trial) figures {
		n := t.size(writes)
		p, sights := firstSights(t, open, n)
		defer p.profile()()
		began := time.Now()
		t.pipeline(n, p.put)
		receive(t, sights)
		return figures{"rate": float64(n) / time.Since(began).Seconds()}
	}
}
