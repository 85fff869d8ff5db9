package codec

import (
	"bytes"
	"encoding/binary"
	"io"
	"reflect"
	"slices"
	"unsafe"
)

// A pointer, slice or map starts with one of these numbers.
const (
	markNil    = 0
	markShared = 1 // followed by the number of an earlier object
	markNew    = 2 // plus the length of a slice or map
)

// sliceHeader is the memory of a slice of any type.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

type encoder struct {
	w       io.Writer // never fails, or keeps its error for the end
	objects objectSet
	depth   int
	inKey   bool
	scratch [binary.MaxVarintLen64]byte
}

func (e *encoder) write(b []byte) { _, _ = e.w.Write(b) }

func (e *encoder) uvarint(n int) { e.write(binary.AppendUvarint(e.scratch[:0], uint64(n))) }

func (e *encoder) root(r *root, at unsafe.Pointer) error {
	e.write(r.header)
	return e.value(r.plan, at).in("cannot encode", r.typ)
}

func (e *encoder) value(p *plan, at unsafe.Pointer) *fault {
	if p.raw {
		e.write(unsafe.Slice((*byte)(at), p.size))
		return nil
	}
	switch p.kind {
	case kindString:
		s := *(*string)(at)
		e.uvarint(len(s))
		e.write(unsafe.Slice(unsafe.StringData(s), len(s)))
	case kindArray:
		return e.elements(p.elem, at, p.length)
	case kindStruct:
		for i := range p.fields {
			field := &p.fields[i]
			if f := e.value(field.plan, unsafe.Add(at, field.offset)); f != nil {
				return f.under("." + field.name)
			}
		}
	case kindPointer, kindSlice, kindMap, kindInterface:
		return e.nested(p, at)
	case kindDense:
		e.dense(at)
	case kindVecDense:
		e.vecDense(at)
	default:
		return e.marshaler(p, at)
	}
	return nil
}

func (e *encoder) elements(p *plan, at unsafe.Pointer, n int) *fault {
	if p.raw || p.least == 0 {
		e.write(unsafe.Slice((*byte)(at), n*p.least))
		return nil
	}
	for i := range n {
		if f := e.value(p, unsafe.Add(at, i*p.size)); f != nil {
			return f.underIndex(i)
		}
	}
	return nil
}

func (e *encoder) nested(p *plan, at unsafe.Pointer) (f *fault) {
	if e.depth++; e.depth > maxDepth {
		return faultf("the value nests more than %d deep", maxDepth)
	}
	if p.kind == kindInterface {
		f = e.dynamic(p, at)
	} else {
		f = e.reference(p, at)
	}
	e.depth--
	return f
}

// reference writes a pointer, slice or map: its contents the first time it is
// met, and its number after that.
func (e *encoder) reference(p *plan, at unsafe.Pointer) (f *fault) {
	if e.inKey {
		return faultf("a key that holds a pointer would match nothing in another process")
	}
	o := object{typ: p.typ, address: *(*unsafe.Pointer)(at)}
	if o.address == nil {
		e.uvarint(markNil)
		return nil
	}
	switch p.kind {
	case kindSlice:
		o.length = (*sliceHeader)(at).len
	case kindMap:
		o.length = reflect.NewAt(p.typ, at).Elem().Len()
	}
	if !p.hasIdentity(o.length) {
		e.uvarint(markNew + o.length)
		return nil
	}
	number, seen := e.objects.add(o)
	if seen {
		if !e.objects.finished[number] {
			return faultf("the value holds a cycle")
		}
		e.uvarint(markShared)
		e.uvarint(number)
		return nil
	}
	e.uvarint(markNew + o.length)
	switch p.kind {
	case kindPointer:
		f = e.value(p.elem, o.address)
	case kindSlice:
		f = e.elements(p.elem, o.address, o.length)
	default:
		f = e.entries(p, reflect.NewAt(p.typ, at).Elem())
	}
	e.objects.finished[number] = true
	return f
}

// hasIdentity is false for a pointer or slice with nothing in it to store:
// whether two of those share an address is the compiler's whim.
func (p *plan) hasIdentity(length int) bool {
	return p.kind == kindMap || p.elem.least > 0 && (p.kind == kindPointer || length > 0)
}

// entries writes a map in the order of its keys' bytes, so that equal maps give
// equal bytes.
func (e *encoder) entries(p *plan, m reflect.Value) *fault {
	type entry struct{ index, keyStart, keyEnd int }
	var (
		keyBytes bytes.Buffer
		keys     = newElements(p.key, m.Len())
		values   = newElements(p.elem, m.Len())
		order    = make([]entry, m.Len())
		w        = e.w
	)
	e.w, e.inKey = &keyBytes, true
	for i, iter := 0, m.MapRange(); iter.Next(); i++ {
		keys.Index(i).SetIterKey(iter)
		values.Index(i).SetIterValue(iter)
		start := keyBytes.Len()
		if f := e.value(p.key, keys.Index(i).Addr().UnsafePointer()); f != nil {
			return f.under("[key]")
		}
		order[i] = entry{i, start, keyBytes.Len()}
	}
	e.w, e.inKey = w, false

	key := func(en entry) []byte { return keyBytes.Bytes()[en.keyStart:en.keyEnd] }
	slices.SortFunc(order, func(a, b entry) int { return bytes.Compare(key(a), key(b)) })
	for i, en := range order {
		if i > 0 && bytes.Equal(key(en), key(order[i-1])) {
			return faultf("two keys cannot be told apart once stored").underKey(keys.Index(en.index))
		}
		e.write(key(en))
		if f := e.value(p.elem, values.Index(en.index).Addr().UnsafePointer()); f != nil {
			return f.underKey(keys.Index(en.index))
		}
	}
	return nil
}

func newElements(p *plan, n int) reflect.Value {
	return reflect.MakeSlice(reflect.SliceOf(p.typ), n, n)
}
