// Package elem views slices of pointer-free elements as raw memory.
package elem

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// verdicts caches Check for composite types: reflect.Type to *verdict.
var verdicts sync.Map

type verdict struct{ err error }

// Check refuses a type whose bytes mean nothing in another process: one that
// holds a pointer, string, slice, map, channel, function or interface.
// It allocates nothing once it has seen t.
func Check(t reflect.Type) error {
	if scalar(t.Kind()) {
		return nil
	}
	if v, ok := verdicts.Load(t); ok {
		return v.(*verdict).err
	}
	var v verdict
	if path, inner := findPointer(t); inner == t {
		v.err = fmt.Errorf("element type %v holds a pointer", t)
	} else if inner != nil {
		v.err = fmt.Errorf("element type %v holds a pointer: %s is a %v", t, path, inner)
	}
	verdicts.Store(t, &v)
	return v.err
}

func scalar(k reflect.Kind) bool { return k >= reflect.Bool && k <= reflect.Complex128 }

// findPointer returns the first part of t that holds a pointer, or nil.
func findPointer(t reflect.Type) (path string, part reflect.Type) {
	switch t.Kind() {
	case reflect.Array:
		path, part = findPointer(t.Elem())
		return "[i]" + path, part
	case reflect.Struct:
		for i := range t.NumField() {
			if path, part = findPointer(t.Field(i).Type); part != nil {
				return "." + t.Field(i).Name + path, part
			}
		}
		return "", nil
	default:
		if scalar(t.Kind()) {
			return "", nil
		}
		return "", t
	}
}

// Bytes returns the memory of s, uncopied. T must pass Check.
func Bytes[T any](s []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(zero)))
}

// As returns b as elements of type T, uncopied. T must pass Check and have a
// size, and b must be aligned for it.
func As[T any](b []byte) []T {
	var zero T
	if len(b) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(zero)))
}

// Appendable is Bytes with the capacity of s.
func Appendable[T any](s []T) []byte { return Bytes(s[:cap(s)])[:len(Bytes(s))] }

// Appended returns s with the count elements that were appended to its Appendable.
// Go aligns what append allocates for any type.
func Appended[T any](s []T, b []byte, count int) []T {
	if count == 0 || len(b) == 0 { // the second where T has no size
		return append(s, make([]T, count)...)
	}
	return As[T](b[:cap(b)])[:len(s)+count]
}

// Offset reports whether a and b share memory, and if so how many bytes after
// the start of a the start of b lies.
func Offset(a, b []byte) (offset int, overlap bool) {
	offset = int(uintptr(unsafe.Pointer(unsafe.SliceData(b))) - uintptr(unsafe.Pointer(unsafe.SliceData(a))))
	return offset, len(a) > 0 && len(b) > 0 && offset < len(a) && -offset < len(b)
}
