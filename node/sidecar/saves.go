package sidecar

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/node"
)

// progressInterval is the least time between two save.progress of one call, unless the second begins a stage.
const progressInterval = 200 * time.Millisecond

type saveRow struct {
	Name         string `json:"name"`
	Path         string `json:"path"`
	Size         int64  `json:"size"`
	Time         string `json:"time"`
	Saver        string `json:"saver,omitzero"`
	Keys         int    `json:"keys"`
	Blobs        int    `json:"blobs"`
	MissingBlobs int    `json:"missing_blobs,omitzero"`
	Scheduled    bool   `json:"scheduled,omitzero"`
	Problem      string `json:"problem,omitzero"`
}

func rowOfSave(s node.SaveInfo) any {
	// The names of files and folders need not be UTF-8.
	row := saveRow{truncate(s.Name, maxMessage), truncate(s.Path, maxMessage), s.Size, timeText(s.Time), s.Saver, s.Keys, s.Blobs, s.MissingBlobs, s.Scheduled, ""}
	if s.Problem != nil {
		row.Problem = describe(s.Problem).Message
	}
	return row
}

func saveCreate(_ context.Context, s *session, r *node.Room, p struct {
	roomParams
	Name     string `json:"name"`
	Partial  bool   `json:"partial,omitzero"`
	Progress bool   `json:"progress,omitzero"`
}) (any, error) {
	// A game may save and quit, so the save outlasts its client.
	return later(r.StartSave(context.Background(), p.Name, node.SaveOptions{Partial: p.Partial, Progress: s.events.progress(p.Progress)}), rowOfSave)
}

func saveList(ctx context.Context, s *session, r *node.Room, _ roomParams) (any, error) {
	saves, err := r.Saves(ctx)
	if err != nil {
		return nil, err
	}
	return startListing(s.pager, fields{"dir": truncate(r.SaveDir(), maxMessage)}, "saves", saves, rowOfSave)
}

func saveDelete(ctx context.Context, _ *session, r *node.Room, p struct {
	roomParams
	Name string `json:"name"`
}) (any, error) {
	return nil, r.DeleteSave(ctx, p.Name)
}

type loadParams struct {
	Room     string `json:"room,omitzero"`
	Name     string `json:"name,omitzero"`
	Path     string `json:"path,omitzero"`
	AsNew    bool   `json:"as_new,omitzero"`
	RoomName string `json:"room_name,omitzero"`
	Progress bool   `json:"progress,omitzero"`
}

func saveLoad(ctx context.Context, s *session, p loadParams) (any, error) {
	r, path, err := findLoad(ctx, s, p)
	if err != nil {
		return nil, err
	}
	var report node.LoadReport
	if opts := (node.LoadOptions{Name: p.RoomName, Progress: s.events.progress(p.Progress)}); !p.AsNew {
		report, err = r.Load(ctx, path, opts)
	} else if r, report, err = s.node.LoadAsNew(ctx, path, opts); err == nil {
		err = s.view.EnterRoom(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	result := placeFields(s, r, r.Status().Role)
	result["written"], result["erased"], result["unchanged"] = report.Written, report.Erased, report.Unchanged
	result["hidden"], result["missing_blobs"], result["routes_changed"] = report.Hidden, report.MissingBlobs, report.Routes
	return result, nil
}

// findLoad returns no room if the call needs none.
func findLoad(ctx context.Context, s *session, p loadParams) (r *node.Room, path string, err error) {
	switch {
	case (p.Name == "") == (p.Path == ""):
		return nil, "", node.ErrInvalid.Errorf("give either name, for one of the room's saves, or path, for any file")
	case p.RoomName != "" && !p.AsNew:
		return nil, "", node.ErrInvalid.Errorf("room_name is for a new room; add as_new, or leave it out")
	case p.Path != "" && p.AsNew:
		return nil, p.Path, nil
	}
	if r, err = s.room(p.Room); err != nil || p.Path != "" {
		return r, p.Path, err
	}
	found, err := r.FindSave(ctx, p.Name)
	return r, found.Path, err
}

func saveSetStarter(ctx context.Context, s *session, p struct {
	Path string `json:"path"`
}) (any, error) {
	return nil, s.node.SetStarter(ctx, p.Path)
}
