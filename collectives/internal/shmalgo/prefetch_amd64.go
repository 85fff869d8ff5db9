package shmalgo

// prefetchForWrite asks the processor to get b ready for writing. It is only a hint.
//
//go:noescape
func prefetchForWrite(b []byte)
