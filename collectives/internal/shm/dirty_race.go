//go:build race

package shm

// The race detector is to see those writes on any processor.
func init() { DirtyingPays = true }
