//go:build !linux

package kv

func useSinglePages([]byte) error { return nil }

func releasePages([]byte) {}

func mappedResident() (bytes int64, known bool) { return 0, false }

func pageOutTables(string, map[uint64]bool, int64) {}
