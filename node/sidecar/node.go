package sidecar

import (
	"context"
	"strings"

	"github.com/worldnode/worldnode/node"
)

func nodeStatus(_ context.Context, s *session, _ struct{}) (any, error) {
	result := fields{"member": s.member, "name": s.node.Name(), "addrs": listOf(s.node.Addrs()), "protocol": Protocol, "internet": s.node.Internet()}
	if counts, on := s.node.Referee(); on {
		result["referee"] = fields{"checked": counts.Checked, "skipped": counts.Skipped, "mismatches": counts.Mismatches}
	}
	return result, nil
}

func nodeReach(_ context.Context, s *session, _ struct{}) (any, error) {
	return deferred(func(ctx context.Context) (any, error) {
		r, err := s.node.CheckReach(ctx)
		return fields{"verdict": r.Verdict, "summary": r.Summary, "findings": listOf(r.Findings), "advice": listOf(r.Advice)}, err
	}), nil
}

func nodeSetName(ctx context.Context, s *session, p struct {
	Name string `json:"name"`
}) (any, error) {
	if s.guest != nil {
		return fields{"name": strings.TrimSpace(p.Name)}, s.guest.SetName(ctx, p.Name)
	}
	err := s.node.SetName(ctx, p.Name)
	return fields{"name": s.node.Name()}, err
}

func nodeSetInternet(_ context.Context, s *session, p struct {
	On bool `json:"on"`
}) (any, error) {
	return nil, s.node.SetInternet(p.On)
}

func nodeBlock(_ context.Context, s *session, p struct {
	Members []string `json:"members"`
}) (any, error) {
	return nil, s.node.Block(p.Members...)
}

func identityExport(_ context.Context, s *session, _ struct{}) (any, error) {
	return fields{"member": s.node.ID(), "identity": string(s.node.ExportIdentity())}, nil
}

func identityImport(_ context.Context, s *session, p struct {
	Identity string `json:"identity"`
	Replace  bool   `json:"replace,omitzero"`
}) (any, error) {
	member, err := node.ImportIdentity(s.node.Dir(), []byte(p.Identity), node.ImportIdentityOptions{Replace: p.Replace})
	return fields{"member": member}, err
}
