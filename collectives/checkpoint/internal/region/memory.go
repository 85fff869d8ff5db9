package region

// Memory holds the elements of a box.
type Memory struct {
	Box
	Data    []byte // from the element at Offset
	Strides []int  // in bytes
}

// Pack overwrites m.Strides with those of C order, for elements of size bytes.
func (m Memory) Pack(size int) {
	for d := len(m.Extent) - 1; d >= 0; d-- {
		m.Strides[d] = size
		size *= m.Extent[d]
	}
}

func (m *Memory) from(index []int) []byte {
	at := 0
	for d, i := range index {
		at += (i - m.Offset[d]) * m.Strides[d]
	}
	return m.Data[at:]
}

// Copy copies part, which both hold and which is not empty, from src to dst.
func Copy(dst, src *Memory, part Box, size int) {
	// The last dimensions go as one run of bytes, as far as both sides have them so.
	dims, run := len(part.Extent), size
	for dims > 0 && (part.Extent[dims-1] == 1 || dst.Strides[dims-1] == run && src.Strides[dims-1] == run) {
		dims--
		run *= part.Extent[dims]
	}
	copyRuns(dst.from(part.Offset), src.from(part.Offset), dst.Strides, src.Strides, part.Extent[:dims], run)
}

func copyRuns(dst, src []byte, dstStrides, srcStrides, extent []int, run int) {
	if len(extent) == 0 {
		copy(dst[:run], src[:run])
		return
	}
	dstStride, srcStride := dstStrides[0], srcStrides[0]
	for i := range extent[0] {
		if len(extent) == 1 {
			copy(dst[i*dstStride:][:run], src[i*srcStride:][:run])
		} else {
			copyRuns(dst[i*dstStride:], src[i*srcStride:], dstStrides[1:], srcStrides[1:], extent[1:], run)
		}
	}
}
