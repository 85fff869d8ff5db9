//go:build cgo && !nompi && !mpicc && !mpich

package csrc

// #cgo pkg-config: ompi-c
import "C"
