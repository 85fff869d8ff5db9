package shm

import "encoding/binary"

// vendor returns the first four letters of the processor's maker.
func vendor() uint32

func isAMD() bool { return vendor() == binary.LittleEndian.Uint32([]byte("AuthenticAMD")) }
