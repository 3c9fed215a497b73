// Package kept stores a host's kept realtime keys in a file, so that they outlast its restart when no other member holds them.
package kept

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/filesync"
	"github.com/worldnode/worldnode/state/pause"
)

// The file is rewritten every saveEvery while the keys change, or less often if that would write more than saveRate bytes a second.
const (
	saveEvery = 5 * time.Second
	saveRate  = 256 << 10
)

var decoder, _ = cbor.DecOptions{MaxArrayElements: math.MaxInt32}.DecMode() // the options are valid

// File is one room's. It holds a CBOR array of keys, and then the SHA-256 of that. One goroutine at a time may use it.
type File struct {
	Path string
	Log  *slog.Logger

	sum     [sha256.Size]byte // of the keys on disk
	size    int
	failing bool
}

// Load returns the stored keys. A file that is damaged costs only those.
func (f *File) Load() (keys []state.KeptKey) {
	data, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		f.sum = sha256.Sum256(encode(nil))
		return nil
	}
	body := data[:max(len(data)-sha256.Size, 0)]
	sum := sha256.Sum256(body)
	if err == nil && !slices.Equal(sum[:], data[len(body):]) {
		err = errors.New("its checksum is wrong")
	}
	if err == nil {
		err = decoder.Unmarshal(body, &keys)
	}
	if err != nil {
		f.Log.Warn("the kept realtime keys of the last run are lost", "file", f.Path, "err", err)
		return nil
	}
	f.sum = sum
	return keys
}

func encode(keys []state.KeptKey) []byte {
	body, _ := cbor.Marshal(keys) // it has only text, bytes and integers
	return body
}

// Source is the room whose keys are saved.
type Source interface {
	// Edition stays the same for as long as the keys do. It is never 0.
	Edition() uint64
	// Keys returns what lists them as they are now, or nil while there is nothing to save yet.
	Keys() func() []state.KeptKey
}

// Run saves the keys until ctx ends, and once more then. It does not read them while their edition is the one on disk.
func (f *File) Run(ctx context.Context, room Source) {
	var saved uint64
	for pause.For(ctx, max(saveEvery, time.Duration(f.size/saveRate)*time.Second)) == nil {
		// The edition is read first, so a change that comes in between is saved again next time.
		if edition := room.Edition(); edition != saved && f.save(room.Keys()) {
			saved = edition
		}
	}
	f.save(room.Keys())
}

// save writes the keys if they have changed, and reports whether they are on disk. It does nothing if list is nil.
func (f *File) save(list func() []state.KeptKey) bool {
	if list == nil {
		return false
	}
	body := encode(list())
	sum := sha256.Sum256(body)
	if f.size = len(body); sum == f.sum {
		return true
	}
	err := filesync.MkdirAll(filepath.Dir(f.Path))
	if err == nil {
		err = filesync.WriteFile(f.Path, append(body, sum[:]...))
	}
	if err == nil {
		f.sum = sum
	} else if !f.failing {
		f.Log.Warn("the kept realtime keys were not saved, so a restart may set them back", "err", err)
	}
	f.failing = err != nil
	return err == nil
}
