package codec

import (
	"math/rand/v2"
	"reflect"
	"time"
	"unsafe"
)

// An interface stores the type it holds as a few codes. A program cannot find a
// type by name, so only those that the codes spell can be held.

// maxTypeCodes bounds the types that damaged input can make reflect create.
const maxTypeCodes = 16

// codeNil stands for an interface that holds nothing.
const codeNil = 0

// typeByCode holds the types that one code spells. The codes are part of the
// format: a kind's number, or one from 64 up.
var typeByCode, codeByType = func() (map[int]reflect.Type, map[reflect.Type]int) {
	types := map[int]reflect.Type{
		64: reflect.TypeFor[struct{}](),
		65: reflect.TypeFor[time.Duration](),
		66: reflect.TypeFor[rand.PCG](),
		67: reflect.TypeFor[rand.ChaCha8](),
	}
	for code, k := range kinds {
		if k.typ != nil {
			types[code] = k.typ
		}
	}
	codes := map[reflect.Type]int{}
	for code, t := range types {
		codes[t] = code
	}
	return types, codes
}()

// spell writes the codes of t, using no more than *budget.
func (e *encoder) spell(t reflect.Type, budget *int) (ok bool) {
	if *budget--; *budget < 0 {
		return false
	}
	if code, ok := codeByType[t]; ok {
		e.uvarint(code)
		return true
	}
	k := compositeKinds[t.Kind()]
	if t.Name() != "" || k != kindPointer && k != kindSlice && k != kindMap {
		return false
	}
	e.uvarint(int(k))
	return (k != kindMap || e.spell(t.Key(), budget)) && e.spell(t.Elem(), budget)
}

// spelled reads the type that spell wrote; it is nil for codeNil.
func (d *decoder) spelled(budget *int) (reflect.Type, *fault) {
	code, f := d.uvarint()
	if f != nil || code == codeNil && *budget == maxTypeCodes {
		return nil, f
	}
	if *budget--; *budget < 0 {
		return nil, damaged("an interface holds too long a type")
	}
	if t, ok := typeByCode[code]; ok {
		return t, nil
	}
	if code < int(kindPointer) || code > int(kindMap) {
		return nil, damaged("an interface holds a type of unknown code %d", code)
	}
	first, f := d.spelled(budget)
	switch {
	case f != nil:
		return nil, f
	case kind(code) == kindPointer:
		return reflect.PointerTo(first), nil
	case kind(code) == kindSlice:
		return reflect.SliceOf(first), nil
	case !first.Comparable():
		return nil, damaged("a key cannot be compared")
	}
	second, f := d.spelled(budget)
	if f != nil {
		return nil, f
	}
	return reflect.MapOf(first, second), nil
}

func (e *encoder) dynamic(p *plan, at unsafe.Pointer) *fault {
	held := reflect.NewAt(p.typ, at).Elem().Elem()
	if !held.IsValid() {
		e.uvarint(codeNil)
		return nil
	}
	if budget := maxTypeCodes; !e.spell(held.Type(), &budget) {
		return faultf("an interface cannot carry a %v: declare that type in its place", held.Type())
	}
	r, f := compiled(held.Type())
	if f != nil {
		return f
	}
	addressable := reflect.New(r.typ)
	addressable.Elem().Set(held)
	return e.value(r.plan, addressable.UnsafePointer())
}

func (d *decoder) dynamic(p *plan, at unsafe.Pointer) *fault {
	budget := maxTypeCodes
	t, f := d.spelled(&budget)
	if t == nil {
		return f
	}
	if !t.Implements(p.typ) {
		return differs("the data holds a %v, which is not a %v", t, p.typ)
	}
	r, f := compiled(t)
	if f != nil {
		return f
	}
	held := reflect.New(t)
	if f := d.value(r.plan, held.UnsafePointer()); f != nil {
		return f
	}
	reflect.NewAt(p.typ, at).Elem().Set(held.Elem())
	return nil
}
