package grid

var ChooseDims = chooseDims

// Chunks lists the bytes of a file, from and to, that this rank would write after a header.
func Chunks[T any](a *Array[T], header int) (spans [][2]int) {
	size := elementSize[T]()
	_ = a.eachChunk(header/size, func(chunk cut[T], first int) error { // which does not fail
		if len(chunk.data) > 0 {
			spans = append(spans, [2]int{header + first*size, header + (first+len(chunk.data))*size})
		}
		return nil
	})
	return spans
}

// SharedFaces counts the faces of a that go through shared memory.
func SharedFaces[T any](a *Array[T]) (n int) {
	for _, l := range a.update.links {
		if l.face.shared {
			n++
		}
	}
	return n
}

// Regions is how many the process has mapped.
func Regions() int32 { return regions.Load() }
