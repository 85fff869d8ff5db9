//go:build !amd64

package shm

func isAMD() bool { return false }
