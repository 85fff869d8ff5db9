package call

import (
	"fmt"
	"hash/fnv"
	"reflect"
	"sync"

	"github.com/tutti-hpc/tutti/internal/elem"
)

// A Type describes an element type.
type Type struct {
	Name    string
	ID      uint64
	Kind    reflect.Kind
	Size    int
	Refusal error // set if its values cannot travel as raw memory

	Encoded *Type // of one value as the codec's bytes

	witness any // a nil pointer to it
}

var types sync.Map // reflect.Type to *Type

// Describes reports whether t is TypeOf T, faster than TypeOf would.
func Describes[T any](t *Type) bool {
	_, ok := t.witness.(*T)
	return ok
}

// TypeOf describes T. Types of one name and layout have one ID, also in
// different binaries.
func TypeOf[T any]() *Type {
	t := reflect.TypeFor[T]()
	if known, ok := types.Load(t); ok {
		return known.(*Type)
	}
	described := &Type{Name: t.String(), Kind: t.Kind(), Size: int(t.Size()), Refusal: elem.Check(t), witness: (*T)(nil)}
	described.ID = Hash(described.Name + layout(t))
	described.Encoded = &Type{Name: described.Name + " value", ID: ^described.ID}
	types.Store(t, described)
	return described
}

func layout(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), layout(t.Elem()))
	case reflect.Struct:
		s := "{"
		for i := range t.NumField() {
			s += fmt.Sprintf("%s@%d %s;", t.Field(i).Name, t.Field(i).Offset, layout(t.Field(i).Type))
		}
		return s + "}"
	default:
		return fmt.Sprintf(" %v/%d", t.Kind(), t.Size())
	}
}

// Hash is the same on every rank.
func Hash(s string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(s)) // a hash never fails
	return h.Sum64()
}

// Byte is the type of the library's own payloads.
var Byte = TypeOf[byte]()
