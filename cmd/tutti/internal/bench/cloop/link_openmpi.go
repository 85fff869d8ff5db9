//go:build cgo && !nompi && !mpicc && !mpich

package cloop

// #cgo pkg-config: ompi-c
import "C"
