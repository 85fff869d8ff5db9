//go:build cgo && !nompi && !mpicc && !mpich

package plainc

// #cgo pkg-config: ompi-c
import "C"
