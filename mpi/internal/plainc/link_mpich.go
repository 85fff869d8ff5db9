//go:build cgo && !nompi && !mpicc && mpich

package plainc

// #cgo pkg-config: mpich
import "C"
