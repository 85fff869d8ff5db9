//go:build cgo && !nompi && !mpicc && mpich

package cloop

// #cgo pkg-config: mpich
import "C"
