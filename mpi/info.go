//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

import (
	"maps"
	"slices"
	"strings"
)

// Info holds hints for a window or a file (MPI_Info), such as "striping_factor".
// A library ignores those that it does not know, and nil means none. A key or
// value may not be empty, nor longer than the library allows: 35 and 255 bytes
// are safe everywhere.
type Info map[string]string

// encode returns info as C takes it.
func (info Info) encode() (*C.char, error) {
	var (
		longestKey, longestValue C.int
		pairs                    []byte
	)
	C.tutti_info_limits(&longestKey, &longestValue)
	for _, key := range slices.Sorted(maps.Keys(info)) {
		value := info[key]
		switch {
		case strings.TrimSpace(key) == "" || strings.TrimSpace(value) == "" || strings.ContainsRune(key+value, 0):
			return nil, ErrInfo.because("the hint %q: %q has an empty part, or a NUL", key, value)
		case len(key) > int(longestKey) || len(value) > int(longestValue):
			return nil, ErrInfo.because("the hint %q is too long: a key may have %d bytes, and a value %d",
				key, longestKey, longestValue)
		}
		pairs = append(pairs, key+"\x00"+value+"\x00"...)
	}
	return address(append(pairs, 0)), nil
}
