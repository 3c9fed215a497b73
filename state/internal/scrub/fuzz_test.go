package scrub

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
	"google.golang.org/protobuf/proto"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// written returns records in the order of their keys, of which some are deletions.
func written() (records []Record) {
	for i := range 30 {
		r := Record{Key: fmt.Appendf(nil, "key%02d", i), Version: uint64(i + 1)}
		if i%5 != 4 {
			r.Value = bytes.Repeat([]byte{byte(i)}, 1+i)
		}
		records = append(records, r)
	}
	return records
}

// damaged returns a file with junk in place of some of its bytes. The fuzzer could not keep a whole file's checksums right.
func damaged(file []byte, at, length uint16, junk []byte) []byte {
	start := int(at) % (len(file) + 1)
	return slices.Concat(file[:start], junk, file[min(start+int(length), len(file)):])
}

func addDamage(f *testing.F) {
	f.Add(uint16(0), uint16(0), []byte{})
	f.Add(uint16(100), uint16(8), make([]byte, 8))
	f.Add(uint16(300), uint16(0xffff), []byte{0, 0, 0, 1, 0, 0, 0, 2, crcField, 1})
}

// Damage to a log makes no record that was not written, and costs none that lies before it.
func FuzzDamagedLog(f *testing.F) {
	records, log, ends := written(), make([]byte, LogHeadSize), []int{}
	for _, r := range records {
		log = AppendEntry(log, r)
		ends = append(ends, len(log))
	}
	addDamage(f)
	f.Fuzz(func(t *testing.T, at, length uint16, junk []byte) {
		file := damaged(log, at, length, junk)
		got, whole := Records(file)
		for _, r := range got {
			if !slices.ContainsFunc(records, func(w Record) bool { return reflect.DeepEqual(r, w) }) {
				t.Fatalf("%+v was never written", r)
			}
		}
		before, _ := slices.BinarySearch(ends, 1+int(at)%(len(log)+1))
		if len(got) < before || before > 0 && (!reflect.DeepEqual(got[:before], records[:before]) || LogEnd(file, 0) < ends[before-1]) {
			t.Fatalf("%d records lie before the damage, and it reads %+v", before, got)
		}
		if whole != (LogEnd(file, 0) == len(file)) {
			t.Fatalf("its sound entries end at %d of %d bytes, and it is whole: %t", LogEnd(file, 0), len(file), whole)
		}
	})
}

// Damage to a table makes no value that was not written, and a table that passes for sound has every record.
func FuzzDamagedTable(f *testing.F) {
	records, builder := written(), table.NewTableBuilder(table.Options{BlockSize: 256, TableSize: 1 << 12, BloomFalsePositive: 0.01})
	defer builder.Close()
	for _, r := range records {
		v := y.ValueStruct{Meta: FlagDelete}
		if r.Value != nil {
			v = y.ValueStruct{Value: Seal(nil, r.Key, r.Value)}
		}
		builder.Add(y.KeyWithTs(r.Key, r.Version), v, 0)
	}
	file, path := builder.Finish(), filepath.Join(f.TempDir(), "000001.sst")
	addDamage(f)
	f.Fuzz(func(t *testing.T, at, length uint16, junk []byte) {
		changed := damaged(file, at, length, junk)
		check(t, os.WriteFile(path, changed, 0o600))
		var got []Record
		sound, err := walkTable(path, &valueLogs{}, nil, func(r Record) bool {
			if !slices.ContainsFunc(records, func(w Record) bool { return bytes.Equal(r.Key, w.Key) && bytes.Equal(r.Value, w.Value) }) {
				t.Fatalf("%+v was never written", r)
			}
			got = append(got, r.Clone())
			return true
		})
		if check(t, err); sound && !reflect.DeepEqual(got, records) || !sound && bytes.Equal(changed, file) {
			t.Fatalf("it has %d of %d records, and is sound: %t", len(got), len(records), sound)
		}
	})
}

// Whatever follows a MANIFEST's first record, the tables are those that Badger finds, if it can read the file.
func FuzzManifest(f *testing.F) {
	record := func(body []byte) []byte {
		return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(body))), crc32.Checksum(body, castagnoli)), body...)
	}
	changes := func(all ...*pb.ManifestChange) []byte {
		body, err := proto.Marshal(&pb.ManifestChangeSet{Changes: all})
		check(f, err)
		return body
	}
	first := append([]byte("Bdgr\x00\x00\x00\x08"), record(changes(&pb.ManifestChange{Id: 1}, &pb.ManifestChange{Id: 2, Level: 6}))...)
	f.Add(changes(&pb.ManifestChange{Id: 3, Level: 6}, &pb.ManifestChange{Id: 1, Op: pb.ManifestChange_DELETE}), []byte{0, 0, 0, 9, 1})
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, body, tail []byte) {
		manifest := slices.Concat(first, record(body), tail)
		c := LastChange(manifest)
		if c.Start >= c.End || c.End < int64(len(first)) || c.End > int64(len(manifest)) {
			t.Fatalf("the last record is from %d to %d of %d bytes", c.Start, c.End, len(manifest))
		}
		if earlier := LastChange(manifest[:c.Start]); !maps.Equal(earlier.After, c.Before) {
			t.Fatalf("the tables before it are %v, and without it %v", c.Before, earlier.After)
		}
		if onward := LastChange(first).Onward(manifest); !reflect.DeepEqual(onward, c) {
			t.Fatalf("read whole it gives %+v, and from its first record on %+v", c, onward)
		}
		for _, level := range c.After {
			if level > 100 { // Badger makes every level up to it, and no accident gets past the CRC
				return
			}
		}
		check(t, os.WriteFile(filepath.Join(dir, badger.ManifestFilename), manifest, 0o600))
		theirs, problem, err := Tables(dir)
		if ours := tableNames(maps.Keys(c.After)); err != nil || problem == "" && !slices.Equal(ours, theirs) {
			t.Fatalf("it has %v, and to Badger %v, %v", ours, theirs, err)
		}
	})
}
