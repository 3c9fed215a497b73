package main

import "time"

// order is a line to autobase/replica.js, which has the meaning of each.
type order struct {
	Do    string `json:"do"`
	Dir   string `json:"dir,omitzero"`
	Base  string `json:"base,omitzero"`
	Port  int    `json:"port,omitzero"`
	Key   string `json:"key,omitzero"`
	Count int    `json:"count,omitzero"`
}

func (t *trial) startReplica() *process {
	p := t.start(t.node, t.autobaseScript)
	p.hear(new(string)) // its modules have loaded
	return p
}

// startWriter returns a replica that owns the base in dir, and the order that joins it.
func (t *trial) startWriter(dir string) (writer *process, join order) {
	writer = t.startReplica()
	writer.say(order{Do: "serve", Dir: dir})
	writer.hear(&join)
	join.Do, join.Dir = "join", t.tempDir()
	return writer, join
}

// autobasePair reaches each replica over a pipe, which adds tens of microseconds, as a sidecar's socket does.
func autobasePair(t *trial, seen func(string)) pair {
	writer, join := t.startWriter(t.tempDir())
	reader := t.startReplica()
	reader.say(join)
	reader.say(order{Do: "follow"})
	reader.hear(new(string))
	t.spawn(func() {
		for {
			var key string
			reader.hear(&key)
			seen(key)
		}
	})
	return pair{put: func(i int) func() {
		writer.say(order{Do: "put", Key: keyOf(roomWide, i)})
		return func() { writer.hear(new(string)) } // any answer frees a place
	}}
}

func joinAutobase(t *trial) figures {
	n := t.size(joinKeys)
	_, join := t.startWriter(t.prepared(autobase, n, func(t *trial, dir string) {
		writer, _ := t.startWriter(dir)
		writer.say(order{Do: "fill", Count: n})
		writer.hear(new(string))
	}))
	joiner := t.startReplica()
	began := time.Now()
	joiner.say(join)
	joiner.say(order{Do: "read", Count: n})
	joiner.hear(new(string))
	return figures{"s": time.Since(began).Seconds(), "MiB": joiner.peakResident()}
}
