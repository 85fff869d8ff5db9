package region

// A Strip is tiles side by side along the last dimension, each in C order.
type Strip struct {
	Box          // of all of them
	Data  []byte // from the first
	Width int    // the last extent of every tile; the final one may be narrower
	Pitch int    // the bytes from one tile to the next
}

// CopyTo copies part, which both hold and which is not empty, to dst. It goes row by
// row across all tiles, since memory is fastest when writes follow each other.
func (s *Strip) CopyTo(dst *Memory, part Box, size int) {
	if s.Extent[len(s.Extent)-1] > s.Width {
		s.copyRows(dst.from(part.Offset), dst.Strides, part, 0, 0, size)
		fence()
		return
	}
	// The rows of a lone tile, which may be very short, can often go as one.
	var strides [MaxDims]int
	tile := Memory{s.Box, s.Data, strides[:len(s.Extent)]}
	tile.Pack(size)
	Copy(dst, &tile, part, size)
}

// copyRows copies dimensions d and up. row counts a tile's rows in those before.
func (s *Strip) copyRows(dst []byte, strides []int, part Box, d, row, size int) {
	from := part.Offset[d] - s.Offset[d]
	if d < len(strides)-1 {
		for i := range part.Extent[d] {
			s.copyRows(dst[i*strides[d]:], strides, part, d+1, row*s.Extent[d]+from+i, size)
		}
		return
	}
	at, stride := 0, strides[d]
	for tile, skip, left := from/s.Width, from%s.Width, part.Extent[d]; left > 0; tile, skip = tile+1, 0 {
		width := min(s.Width, s.Extent[d]-tile*s.Width)
		n := min(width-skip, left)
		src := s.Data[tile*s.Pitch+(row*width+skip)*size:][:n*size]
		if stride == size {
			stream(dst[at:], src)
		} else {
			for i := range n {
				copy(dst[at+i*stride:], src[i*size:][:size])
			}
		}
		at, left = at+n*stride, left-n
	}
}
