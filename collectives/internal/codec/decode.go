package codec

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"unsafe"
)

// A decoder fills zeroed memory that nothing else refers to yet.
type decoder struct {
	r interface {
		io.Reader
		io.ByteReader
	}
	// unreserved counts the input's bytes that no allocation has yet relied on.
	// It keeps the memory in proportion to the input, whatever lengths that holds.
	unreserved int
	objects    []object // by number; typ is nil until the object is finished
	depth      int
	inKey      bool
	matching   *matching // nil unless fields are matched by name
	skipDepth  int
}

// reserve sets input aside for n things of at least each bytes.
func (d *decoder) reserve(n, each int) *fault {
	if each > 0 && n > d.unreserved/each {
		return damaged("it promises more than it holds")
	}
	d.unreserved -= n * each
	return nil
}

func readFault(err error) *fault {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return damaged("it ends early")
	}
	return &fault{cause: err}
}

func (d *decoder) read(b []byte) *fault {
	_, err := io.ReadFull(d.r, b)
	return readFault(err)
}

func (d *decoder) uvarint() (int, *fault) {
	n, err := binary.ReadUvarint(d.r)
	if n > math.MaxInt {
		return 0, damaged("a number is out of range")
	}
	return int(n), readFault(err)
}

// counted reads a length and that many bytes.
func (d *decoder) counted() ([]byte, *fault) {
	n, f := d.uvarint()
	if f == nil {
		f = d.reserve(n, 1)
	}
	if f != nil {
		return nil, f
	}
	b := make([]byte, n)
	return b, d.read(b)
}

func (d *decoder) root(r *root, at unsafe.Pointer) error {
	return d.whole(r, at).in("cannot decode", r.typ)
}

func (d *decoder) whole(r *root, at unsafe.Pointer) *fault {
	stored, f := d.header(r)
	if f != nil {
		return f
	}
	if stored == nil {
		f = d.value(r.plan, at)
	} else {
		f = d.converted(stored, r.plan, at)
	}
	if f != nil {
		return f
	}
	if _, err := d.r.ReadByte(); err == nil {
		return damaged("more follows the value")
	} else if !errors.Is(err, io.EOF) {
		return readFault(err)
	}
	return nil
}

// converted reads a value whose type is not plainly the destination's.
func (d *decoder) converted(stored, p *plan, at unsafe.Pointer) *fault {
	if p.kind == kindPointer && stored.kind != kindPointer {
		// With m a pointer, what was encoded from m decodes to &m.
		p = p.elem
		target := reflect.New(p.typ).UnsafePointer()
		*(*unsafe.Pointer)(at), at = target, target
		if d.matching != nil {
			d.matching.defaults = *(*unsafe.Pointer)(d.matching.defaults)
		}
	}
	if d.matching != nil {
		return d.matching.decode(d, stored, p, at)
	}
	if f := (comparison{}).compare(stored, p); f != nil {
		return f
	}
	return d.value(p, at)
}

func (d *decoder) value(p *plan, at unsafe.Pointer) *fault {
	if p.raw {
		return d.elements(p, at, 1)
	}
	switch p.kind {
	case kindString:
		b, f := d.counted()
		*(*string)(at) = unsafe.String(unsafe.SliceData(b), len(b))
		return f
	case kindArray:
		return d.elements(p.elem, at, p.length)
	case kindStruct:
		for i := range p.fields {
			field := &p.fields[i]
			if f := d.value(field.plan, unsafe.Add(at, field.offset)); f != nil {
				return f.under("." + field.name)
			}
		}
		return nil
	case kindPointer, kindSlice, kindMap, kindInterface:
		return d.nested(p, at)
	case kindDense:
		return d.dense(at)
	case kindVecDense:
		return d.vecDense(at)
	case kindLeftOver:
		return d.skip(p.elem, 1)
	default:
		return d.marshaler(p, at)
	}
}

func (d *decoder) elements(p *plan, at unsafe.Pointer, n int) *fault {
	if p.raw || p.least == 0 {
		f := d.read(unsafe.Slice((*byte)(at), n*p.least))
		if f == nil && !p.boolsValid(at, n) {
			return damaged("a bool is neither true nor false")
		}
		return f
	}
	for i := range n {
		if f := d.value(p, unsafe.Add(at, i*p.size)); f != nil {
			return f.underIndex(i)
		}
	}
	return nil
}

// boolsValid checks n values that were read raw.
func (p *plan) boolsValid(at unsafe.Pointer, n int) bool {
	switch {
	case !p.hasBool || p.least == 0:
		return true
	case p.kind == kindBool:
		return !slices.ContainsFunc(unsafe.Slice((*byte)(at), n), func(b byte) bool { return b > 1 })
	case p.kind == kindArray:
		return p.elem.boolsValid(at, n*p.length)
	}
	for i := range n {
		for _, f := range p.fields {
			if !f.plan.boolsValid(unsafe.Add(at, i*p.size+int(f.offset)), 1) {
				return false
			}
		}
	}
	return true
}

func (d *decoder) nested(p *plan, at unsafe.Pointer) (f *fault) {
	if d.depth++; d.depth > maxDepth {
		return damaged("it nests more than %d deep", maxDepth)
	}
	if p.kind == kindInterface {
		f = d.dynamic(p, at)
	} else {
		f = d.reference(p, at)
	}
	d.depth--
	return f
}

func (d *decoder) reference(p *plan, at unsafe.Pointer) *fault {
	mark, f := d.uvarint()
	switch {
	case f != nil:
		return f
	case d.inKey:
		return damaged("a key holds a pointer")
	case mark == markNil:
		return nil
	case mark == markShared:
		return d.shared(p, at)
	}
	length, number := mark-markNew, len(d.objects)
	if p.hasIdentity(length) {
		d.objects = append(d.objects, object{})
	}
	switch p.kind {
	case kindPointer:
		f = d.pointer(p, at, length)
	case kindSlice:
		f = d.slice(p, at, length)
	default:
		f = d.entries(p, reflect.NewAt(p.typ, at).Elem(), length)
	}
	if p.hasIdentity(length) {
		d.objects[number] = object{*(*unsafe.Pointer)(at), length, p.typ}
	}
	return f
}

func (d *decoder) shared(p *plan, at unsafe.Pointer) *fault {
	number, f := d.uvarint()
	if f != nil {
		return f
	}
	if number >= len(d.objects) || d.objects[number].typ == nil {
		return damaged("it refers to an object that it does not hold")
	}
	switch o := d.objects[number]; {
	case o.typ == skippedObject:
		return differs("it shares its %v with a field that only the data has: keep that field", p.typ)
	case o.typ != p.typ:
		return differs("one object would have to be both a %v and a %v", o.typ, p.typ)
	case p.kind == kindSlice:
		*(*sliceHeader)(at) = sliceHeader{o.address, o.length, o.length}
	default:
		*(*unsafe.Pointer)(at) = o.address
	}
	return nil
}

func (d *decoder) pointer(p *plan, at unsafe.Pointer, length int) *fault {
	if length != 0 {
		return damaged("a pointer has a length")
	}
	if f := d.reserve(1, p.elem.least); f != nil {
		return f
	}
	target := reflect.New(p.elem.typ).UnsafePointer()
	*(*unsafe.Pointer)(at) = target
	return d.value(p.elem, target)
}

// maxBlankBytes bounds a slice of structs with only blank fields, which takes
// memory but no input.
const maxBlankBytes = 1 << 20

func (d *decoder) slice(p *plan, at unsafe.Pointer, n int) *fault {
	if f := d.reserve(n, p.elem.least); f != nil {
		return f
	}
	if p.elem.least == 0 && p.elem.size > 0 && n > maxBlankBytes/p.elem.size {
		return faultf("a slice holds over %d bytes of nothing but padding", maxBlankBytes)
	}
	data := reflect.MakeSlice(p.typ, n, n).UnsafePointer()
	*(*sliceHeader)(at) = sliceHeader{data, n, n}
	return d.elements(p.elem, data, n)
}

func (d *decoder) entries(p *plan, m reflect.Value, n int) *fault {
	if p.key.least == 0 && n > 1 {
		return damaged("a map repeats a key")
	}
	if f := d.reserve(n, p.key.least+p.elem.least); f != nil {
		return f
	}
	m.Set(reflect.MakeMapWithSize(p.typ, n))
	if n == 0 {
		return nil
	}
	key, value := reflect.New(p.key.typ), reflect.New(p.elem.typ)
	for i := range n {
		d.inKey = true
		if f := d.value(p.key, key.UnsafePointer()); f != nil {
			return f.under("[key]")
		}
		d.inKey = false
		if !key.Elem().Comparable() {
			return damaged("a key cannot be compared")
		}
		if f := d.value(p.elem, value.UnsafePointer()); f != nil {
			return f.underKey(key.Elem())
		}
		if m.SetMapIndex(key.Elem(), value.Elem()); m.Len() != i+1 {
			return damaged("a map repeats a key")
		}
		key.Elem().SetZero()
		value.Elem().SetZero()
	}
	return nil
}
