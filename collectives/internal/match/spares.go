package match

// spares keeps a few things for reuse.
type spares[T any] []*T

const maxSpares = 32

func (s *spares[T]) get() *T {
	last := len(*s) - 1
	if last < 0 {
		return new(T)
	}
	v := (*s)[last]
	(*s)[last], *s = nil, (*s)[:last]
	return v
}

func (s *spares[T]) put(v *T) {
	if len(*s) < maxSpares {
		*s = append(*s, v)
	}
}
