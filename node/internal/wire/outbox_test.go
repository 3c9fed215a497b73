package wire

import (
	"io"
	"net"
	"testing"
)

func TestAnOutboxIsBoundedBehindASlowReader(t *testing.T) {
	near, far := net.Pipe()
	o := NewOutbox(near)
	defer far.Close()
	_, _ = o.Write([]byte("ab"))
	if _, err := far.Read(make([]byte, 1)); err != nil { // which leaves the outbox in mid-write
		t.Fatal(err)
	}
	_, _ = o.Write(make([]byte, outboxSize))
	select {
	case <-o.Room():
		t.Fatal("a full outbox has room")
	default:
	}

	pongs := 0
	for ; o.AllowPong(t.Context(), make([]byte, 125)) && pongs < pongLimit; pongs++ {
	}
	if want := pongLimit / 127; pongs != want {
		t.Errorf("%d pongs were allowed, want %d", pongs, want)
	}

	read := make(chan int64)
	go func() {
		n, _ := io.Copy(io.Discard, far)
		read <- n
	}()
	<-o.Room()
	if !o.AllowPong(t.Context(), nil) {
		t.Error("pings go unanswered after the reader has caught up")
	}
	_, _ = o.Write([]byte("z"))
	if err := o.Close(); err != nil {
		t.Fatal(err)
	}
	if n := <-read; n != outboxSize+2 {
		t.Errorf("%d bytes arrived, want %d", n, outboxSize+2)
	}
}
