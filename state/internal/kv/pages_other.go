//go:build !linux

package kv

func (*badgerDB) usePagesLocked() {}
