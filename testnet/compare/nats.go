package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	client "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATS is one server with its default settings, in a process of its own. Its KV
// bucket has one copy on file storage, and by default answers before the disk has a write.

const bucket = "bench"

// startNATS returns the server's address.
func (t *trial) startNATS(synced bool) string {
	dir, sync := t.tempDir(), ""
	if synced {
		sync = ", sync_interval: always"
	}
	config := filepath.Join(dir, "nats.conf")
	t.check(os.WriteFile(config, fmt.Appendf(nil, "listen: \"127.0.0.1:-1\"\nports_file_dir: %q\nlog_file: %q\njetstream { store_dir: %q%s }\n",
		dir, filepath.Join(dir, "log"), dir, sync), 0o600))
	server := t.start(t.natsServer, "--config", config)
	var ports struct{ NATS []string }
	t.await("NATS to listen", func() bool {
		text, err := os.ReadFile(filepath.Join(dir, fmt.Sprintf("%s_%d.ports", filepath.Base(t.natsServer), server.cmd.Process.Pid)))
		return err == nil && json.Unmarshal(text, &ports) == nil && len(ports.NATS) > 0
	})
	return ports.NATS[0]
}

func (t *trial) dialNATS(server string) *client.Conn {
	conn, err := client.Connect(server, client.NoReconnect(), client.Timeout(time.Minute))
	t.check(err)
	t.atEnd(conn.Close)
	return conn
}

func (t *trial) dialJetStream(server string) jetstream.JetStream {
	js, err := jetstream.New(t.dialNATS(server))
	t.check(err)
	return js
}

// newBucket returns a pair's put. That is KeyValue.Put without the wait, which the KV API lacks.
func (t *trial) newBucket(server string) (put func(i int) (wait func())) {
	js := t.dialJetStream(server)
	_, err := js.CreateKeyValue(t.ctx, jetstream.KeyValueConfig{Bucket: bucket, Storage: jetstream.FileStorage})
	t.check(err)
	return func(i int) func() {
		ack, err := js.PublishAsync(keyOf("$KV."+bucket+".", i), payload())
		t.check(err)
		return func() {
			select {
			case <-ack.Ok():
			case err := <-ack.Err():
				t.check(err)
			case <-t.ctx.Done():
				t.check(t.ctx.Err())
			}
		}
	}
}

// watchBucket returns what waits for the key of the next value, on a connection of its own.
func (t *trial) watchBucket(server string) (next func() string) {
	kv, err := t.dialJetStream(server).KeyValue(t.ctx, bucket)
	t.check(err)
	watcher, err := kv.WatchAll(t.ctx)
	t.check(err)
	return func() string {
		for {
			select {
			case entry, open := <-watcher.Updates():
				if !open {
					t.failf("the watch of the bucket has ended")
				}
				if entry != nil { // nil follows the values that were there at the start
					return entry.Key()
				}
			case <-t.ctx.Done():
				t.check(t.ctx.Err())
			}
		}
	}
}

func natsPair(synced bool) openPair {
	return func(t *trial, seen func(string)) pair {
		server := t.startNATS(synced)
		put, next := t.newBucket(server), t.watchBucket(server)
		t.spawn(func() {
			for {
				seen(next())
			}
		})
		return pair{put: put}
	}
}

// joinNATS times a new client, which keeps no copy on disk.
func joinNATS(t *trial) figures {
	server, n := t.startNATS(false), t.size(joinKeys)
	t.pipeline(n, t.newBucket(server))
	began := time.Now()
	next := t.watchBucket(server)
	for range n {
		next()
	}
	return figures{"s": time.Since(began).Seconds()}
}

func realtimeNATS(t *trial) figures {
	configs, server := make([]playerConfig, t.size(players)), t.startNATS(false)
	for i := range configs {
		configs[i].NATS = server
	}
	m := startMatch(t, configs)
	played := m.play()
	m.finish()
	return m.over(played)
}

func natsPlayer(t *trial, s playerConfig, got func([]byte)) (publish func([]byte)) {
	conn, subject := t.dialNATS(s.NATS), keyOf("pos.", s.Index)
	_, err := conn.Subscribe("pos.*", func(m *client.Msg) { got(m.Data) })
	t.check(err)
	return func(raw []byte) { t.check(conn.Publish(subject, raw)) }
}
