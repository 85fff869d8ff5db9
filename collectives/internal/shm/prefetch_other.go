//go:build !amd64

package shm

// PrefetchForWrite is only a hint, and here not even that.
func PrefetchForWrite([]byte) {}
