package grid

// A layout says where in a slice the cells lie.
type layout struct {
	origin  int // where cell 0, 0, ... would be
	strides []int
}

// stridesOf returns those of a compact array in C order.
func stridesOf(shape []int) []int {
	strides := make([]int, len(shape))
	for d, stride := len(shape)-1, 1; d >= 0; d-- {
		strides[d], stride = stride, stride*shape[d]
	}
	return strides
}

// A section is a box as nested loops over a slice, at least two and no more than it needs.
type section struct {
	offset int
	loops  []loop
}

type loop struct{ count, stride int }

// sections returns those of boxes that are not empty, and how many cells they have.
func (l layout) sections(boxes []box) (all []section, cells int) {
	for _, b := range boxes {
		if b.cells() > 0 {
			all, cells = append(all, l.section(b)), cells+b.cells()
		}
	}
	return all, cells
}

func (l layout) section(b box) section {
	s := section{offset: l.origin, loops: []loop{{1, 1}, {1, 1}}}
	for d, stride := range l.strides {
		s.offset += b.lo[d] * stride
		switch count, outer := b.hi[d]-b.lo[d], &s.loops[len(s.loops)-1]; {
		case count == 1:
		case outer.count == 1 || outer.stride == count*stride:
			*outer = loop{outer.count * count, stride}
		default:
			s.loops = append(s.loops, loop{count, stride})
		}
	}
	if len(s.loops) > 2 {
		s.loops = s.loops[1:]
	}
	return s
}

// shortRow is the length up to which a loop beats a call of copy.
const shortRow = 4

// pack copies sections of data to buf, end to end.
func pack[T any](buf, data []T, sections []section) {
	for _, s := range sections {
		buf = walk(buf, data[s.offset:], s.loops, packRows[T])
	}
}

// unpack is the inverse of pack.
func unpack[T any](buf, data []T, sections []section) {
	for _, s := range sections {
		buf = walk(buf, data[s.offset:], s.loops, unpackRows[T])
	}
}

// walk leaves the two innermost loops to rows, and returns the rest of buf.
func walk[T any](buf, data []T, loops []loop, rows func(buf, data []T, outer, inner loop)) []T {
	if len(loops) == 2 {
		rows(buf, data, loops[0], loops[1])
		return buf[loops[0].count*loops[1].count:]
	}
	for i := range loops[0].count {
		buf = walk(buf, data[i*loops[0].stride:], loops[1:], rows)
	}
	return buf
}

func packRows[T any](buf, data []T, outer, inner loop) {
	for i := range outer.count {
		packed, row := buf[i*inner.count:][:inner.count], data[i*outer.stride:]
		if inner.stride == 1 && inner.count > shortRow {
			copy(packed, row)
			continue
		}
		for j := range packed {
			packed[j] = row[j*inner.stride]
		}
	}
}

func unpackRows[T any](buf, data []T, outer, inner loop) {
	for i := range outer.count {
		packed, row := buf[i*inner.count:][:inner.count], data[i*outer.stride:]
		if inner.stride == 1 && inner.count > shortRow {
			copy(row, packed)
			continue
		}
		for j := range packed {
			row[j*inner.stride] = packed[j]
		}
	}
}
