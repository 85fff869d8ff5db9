//go:build !amd64 || race

package kernel

// vectorize has nothing to add here. The race detector cannot see into
// assembly, so it gets the portable kernels too.
func vectorize(t table) table { return t }
