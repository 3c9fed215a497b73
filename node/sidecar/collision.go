package sidecar

import (
	"context"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/collision"
)

const (
	// defaultWait is how long a query waits for chunks that are on their way.
	defaultWait = 2 * time.Second
	maxWait     = time.Minute
)

// point is [x, y, z], or a tagged vector.
type point [3]float64

// queryPlace is where a query is about, and how long it may wait.
type queryPlace struct {
	Room  string   `json:"room,omitzero"`
	Map   string   `json:"map,omitzero"`
	WaitS *float64 `json:"wait_s,omitzero"`
}

func collisionPoint(_ context.Context, s *session, p struct {
	At point `json:"at"`
	queryPlace
}) (any, error) {
	return collideOne(s, p.queryPlace, collision.Query{Kind: collision.Point, From: p.At})
}

func collisionOverlap(_ context.Context, s *session, p struct {
	At     point   `json:"at"`
	Radius float64 `json:"radius"`
	Height float64 `json:"height,omitzero"`
	queryPlace
}) (any, error) {
	return collideOne(s, p.queryPlace, collision.Query{Kind: collision.Overlap, From: p.At, Radius: p.Radius, Height: p.Height})
}

func collisionRaycast(_ context.Context, s *session, p struct {
	From point `json:"from"`
	To   point `json:"to"`
	queryPlace
}) (any, error) {
	return collideOne(s, p.queryPlace, collision.Query{Kind: collision.Raycast, From: p.From, To: p.To})
}

type moveParams struct {
	From   point   `json:"from"`
	To     point   `json:"to"`
	Radius float64 `json:"radius"`
	Height float64 `json:"height,omitzero"`
	queryPlace
}

func collisionSweep(_ context.Context, s *session, p moveParams) (any, error) {
	return collideOne(s, p.queryPlace, collision.Query{Kind: collision.Sweep, From: p.From, To: p.To, Radius: p.Radius, Height: p.Height})
}

func collisionSlide(_ context.Context, s *session, p struct {
	moveParams
	Step *float64 `json:"step,omitzero"`
}) (any, error) {
	return collideOne(s, p.queryPlace, collision.Query{Kind: collision.Slide, From: p.From, To: p.To, Radius: p.Radius, Height: p.Height, Step: p.Step})
}

type queryParams struct {
	Kind   string   `json:"kind"`
	At     *point   `json:"at,omitzero"`
	From   *point   `json:"from,omitzero"`
	To     *point   `json:"to,omitzero"`
	Radius float64  `json:"radius,omitzero"`
	Height float64  `json:"height,omitzero"`
	Step   *float64 `json:"step,omitzero"`
}

func (p queryParams) query() (q collision.Query, err error) {
	if err := q.Kind.UnmarshalText([]byte(p.Kind)); err != nil {
		return q, err
	}
	q.Radius, q.Height, q.Step = p.Radius, p.Height, p.Step
	switch still := q.Kind == collision.Point || q.Kind == collision.Overlap; {
	case still && p.At != nil && p.From == nil && p.To == nil:
		q.From = *p.At
	case still:
		err = node.ErrInvalid.Errorf("a query of the kind %s takes at, and neither from nor to", q.Kind)
	case p.At == nil && p.From != nil && p.To != nil:
		q.From, q.To = *p.From, *p.To
	default:
		err = node.ErrInvalid.Errorf("a query of the kind %s takes from and to, and not at", q.Kind)
	}
	return q, err
}

func collisionQuery(_ context.Context, s *session, p struct {
	Queries []queryParams `json:"queries"`
	queryPlace
}) (any, error) {
	queries := make([]collision.Query, len(p.Queries))
	for i, given := range p.Queries {
		var err error
		if queries[i], err = given.query(); err != nil {
			return nil, node.ErrInvalid.Errorf("queries[%d]: %w", i, err)
		}
	}
	return collide(s, p.queryPlace, queries, func(found []collision.Answer) (fields, error) {
		results := make([]fields, len(found))
		for i, a := range found {
			results[i] = answerFields(queries[i].Kind, a)
		}
		return fields{"results": results}, nil
	})
}

func collideOne(s *session, at queryPlace, q collision.Query) (any, error) {
	return collide(s, at, []collision.Query{q}, func(found []collision.Answer) (fields, error) {
		if found[0].NotReady {
			return nil, node.ErrNotReady.Errorf("the chunk at %s is written but has not arrived yet; ask again", found[0].Missing)
		}
		return answerFields(q.Kind, found[0]), nil
	})
}

func answerFields(kind collision.Kind, a collision.Answer) fields {
	if a.NotReady {
		return fields{"not_ready": true, "missing": a.Missing}
	}
	result := fields{"hit": a.Hit}
	if a.Hit && kind != collision.Point {
		result["point"], result["normal"] = a.Point, a.Normal
	}
	if kind != collision.Point && (a.Hit || kind != collision.Overlap) {
		result["distance"] = a.Distance
	}
	if kind == collision.Sweep || kind == collision.Slide {
		result["position"] = a.Position
	}
	if kind == collision.Slide {
		result["on_floor"], result["on_wall"], result["on_ceiling"] = a.OnFloor, a.OnWall, a.OnCeiling
	}
	return result
}

// noWait has ended, so a query made with it answers from the chunks that are here, and starts fetching the rest.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// collide answers at once if it can, and otherwise without holding up the connection.
func collide(s *session, at queryPlace, queries []collision.Query, describe func([]collision.Answer) (fields, error)) (any, error) {
	wait := defaultWait
	if at.WaitS != nil {
		if wait = duration(*at.WaitS); wait < 0 || wait > maxWait {
			return nil, node.ErrInvalid.Errorf("wait_s is %v; give from 0 to %v seconds", *at.WaitS, maxWait.Seconds())
		}
	}
	r, err := s.room(at.Room)
	if err != nil {
		return nil, err
	}
	if at.Map == "" {
		at.Map = s.view.Map()
		if s.view.Room() != r {
			at.Map = r.StartMap()
		}
	}
	result := func(found node.Collisions, err error) (any, error) {
		if err != nil {
			return nil, err
		}
		result, err := describe(found.Answers)
		if err != nil {
			return nil, err
		}
		result["authority"] = found.Authority
		if found.Fallback {
			result["fallback"] = true
		}
		return result, nil
	}
	found, err := r.Collide(noWait, at.Map, queries...)
	if wait == 0 || node.ReasonOf(err) != node.ErrNotReady && !slices.ContainsFunc(found.Answers, func(a collision.Answer) bool { return a.NotReady }) {
		return result(found, err)
	}
	return deferred(func(ctx context.Context) (any, error) {
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		return result(r.Collide(ctx, at.Map, queries...))
	}), nil
}
