//go:build !amd64

package shmalgo

func prefetchForWrite([]byte) {}
