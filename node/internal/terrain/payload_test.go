package terrain

import (
	"context"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/node/internal/interest"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
)

func TestAPanicInAWorkerIsAFailureThatCanBeTriedAgain(t *testing.T) {
	calls := 0
	loader := NewLoader(roles.ID{}, blob.NewStore(t.TempDir()), &Cache{}, func(context.Context, string, blob.ID) error {
		calls++
		panic("a bug in fetching")
	})
	defer loader.Close()
	for calls < 2 {
		if _, err := loader.Load(t.Context(), "cave", Source{Blob: blob.ID{1}}); err == nil || !strings.Contains(err.Error(), "a bug in fetching") {
			t.Fatalf("the load gave %v", err)
		}
	}
	result := loader.Payload(t.Context(), func(context.Context) (Index, error) { panic("a bug in reading") }, interest.Load{Want: event.Near})
	if result.Err == nil || !strings.Contains(result.Err.Error(), "a bug in reading") || result.Payload.Terrain != nil {
		t.Errorf("the payload is %+v", result)
	}
}
