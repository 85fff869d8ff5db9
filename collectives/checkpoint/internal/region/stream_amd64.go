package region

import "unsafe"

// stream is copy for memory that is not about to be read. Its stores pass the cache
// by, which spares fetching each line only to overwrite it. Other cores may not see
// them until fence.
func stream(dst, src []byte) {
	const shortest = 64
	if to := unsafe.SliceData(dst[:len(src)]); len(src) >= shortest && (uintptr(unsafe.Pointer(to))|uintptr(len(src)))%4 == 0 {
		streamWords(to, &src[0], len(src))
	} else {
		copy(dst, src)
	}
}

// streamWords needs dst and n to be multiples of 4.
//
//go:noescape
func streamWords(dst, src *byte, n int)

func fence()
