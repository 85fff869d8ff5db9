package codec

import (
	"reflect"
	"slices"
	"unsafe"
)

// An object is what a pointer, slice or map refers to.
type object struct {
	address unsafe.Pointer
	length  int
	typ     reflect.Type
}

// fewObjects is how many objects a value may hold and still need no map.
const fewObjects = 4

// An objectSet numbers objects in the order they are first met.
type objectSet struct {
	first    [fewObjects]object
	later    map[object]int
	finished []bool // by number; meeting an unfinished object again is a cycle
}

func (s *objectSet) add(o object) (number int, seen bool) {
	if number = slices.Index(s.first[:], o); number >= 0 {
		return number, true
	}
	if number, seen = s.later[o]; seen {
		return number, true
	}
	number = len(s.finished)
	s.finished = append(s.finished, false)
	if number < fewObjects {
		s.first[number] = o
		return number, false
	}
	if s.later == nil {
		s.later = map[object]int{}
	}
	s.later[o] = number
	return number, false
}
