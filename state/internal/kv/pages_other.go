//go:build !linux

package kv

func useSinglePages(string) error { return nil }

func releasePages([]byte) {}
