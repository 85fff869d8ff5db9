//go:build cgo && !nompi && !mpicc && mpich

package csrc

// #cgo pkg-config: mpich
import "C"
