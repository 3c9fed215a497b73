package node

import (
	"context"
	"io"
	"os"

	"github.com/worldnode/worldnode/state/save"
)

// ExportSave writes a save's file as JSON Lines, which Load and LoadAsNew read
// too. It needs no node, and writes nothing unless the whole file is sound.
func ExportSave(ctx context.Context, path string, to io.Writer, progress Progress) error {
	file, err := save.Open(ctx, path, os.TempDir(), progress)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Export(ctx, to, progress)
}
