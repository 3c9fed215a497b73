package main

import (
	"bytes"
	"debug/macho"
	"encoding/binary"
	"fmt"
)

// sliceAlignment is the power of two at which each slice starts: 16 KiB, the page size of arm64.
const sliceAlignment = 14

// universal joins macOS programs for different processors into one file, as Apple's lipo does: a
// big-endian header, a record for each slice, and the slices unchanged, so that their signatures hold.
func universal(programs ...[]byte) ([]byte, error) {
	var header bytes.Buffer
	header.Write(binary.BigEndian.AppendUint32(nil, macho.MagicFat))
	header.Write(binary.BigEndian.AppendUint32(nil, uint32(len(programs))))
	const page = 1 << sliceAlignment
	joined := make([]byte, page) // the header's place
	for _, program := range programs {
		thin, err := macho.NewFile(bytes.NewReader(program))
		if err != nil {
			return nil, fmt.Errorf("read a slice of the universal binary: %w", err)
		}
		joined = append(joined, make([]byte, (page-len(joined)%page)%page)...)
		record := macho.FatArchHeader{Cpu: thin.Cpu, SubCpu: thin.SubCpu, Offset: uint32(len(joined)), Size: uint32(len(program)), Align: sliceAlignment}
		if err := binary.Write(&header, binary.BigEndian, record); err != nil {
			return nil, err
		}
		joined = append(joined, program...)
	}
	copy(joined, header.Bytes())
	return joined, nil
}
