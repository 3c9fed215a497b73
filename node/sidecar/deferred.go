package sidecar

import (
	"context"

	"github.com/worldnode/worldnode/node"
)

// maxDeferred bounds a connection's calls that are waiting for other members. Past it, its requests wait.
const maxDeferred = 4096

// deferred is the result of a call that has taken effect, and waits for other
// members. The requests behind it go ahead, so its reply may come after theirs.
type deferred func(context.Context) (any, error)

// later makes a handler's result of a node.Later.
func later[T any](l *node.Later[T], result func(T) any) (any, error) {
	wait := func(ctx context.Context) (any, error) {
		v, err := l.Wait(ctx)
		if err != nil {
			return nil, err
		}
		return result(v), nil
	}
	if isClosed(l.Done()) {
		return wait(context.Background())
	}
	return deferred(wait), nil
}

// afterChanges is later for a result that the node has held back until some writes could be read.
// It follows the state.changed of those too, so that it finds them in the client's mirror.
func afterChanges[T any](c *conn, l *node.Later[T], result func(T) any) (any, error) {
	if isClosed(l.Done()) && !c.view.ChangesWaiting() {
		return later(l, result)
	}
	return deferred(func(ctx context.Context) (any, error) {
		v, err := l.Wait(ctx)
		if err == nil && c.view.ChangesWaiting() {
			err = c.view.Drain(ctx)
		}
		if err != nil {
			return nil, err
		}
		return result(v), nil
	}), nil
}

func (c *conn) answerLater(req request, wait deferred) {
	select {
	case c.deferSlots <- struct{}{}:
	case <-c.present.Done():
		return
	}
	id, answered, method := req.id, req.answered, req.method // and not the frame
	c.deferring.Go(func() {
		defer func() { <-c.deferSlots }()
		switch result, err := wait(c.present); {
		case answered:
			c.queue(reply{message: c.reply(id, result, err)})
		case err != nil:
			c.reject(method, "", err)
		}
	})
}
