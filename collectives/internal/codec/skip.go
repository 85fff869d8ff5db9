package codec

import (
	"io"
	"math"
	"reflect"
)

// A stored type has no Go type to decode into, so a field that is left over is
// passed by its description alone.

// skippedObject is the type of an object that was passed and not kept.
var skippedObject = reflect.TypeFor[struct{ skipped bool }]()

// maxSkipDepth counts structs and arrays too.
const maxSkipDepth = 8 * maxDepth

// maxStoredSize leaves room to add the size of a map's key.
const maxStoredSize = math.MaxInt / 2

// measureStored is measure for a plan from a header, which may be nonsense. For
// such a plan, raw means that every value takes exactly least bytes.
func (p *plan) measureStored(depth int) *fault {
	if p.measured {
		return nil
	}
	if depth > maxDepth {
		return damaged("a type holds itself")
	}
	p.least, p.raw = 0, true
	add := func(part *plan, n int) *fault {
		if f := part.measureStored(depth + 1); f != nil {
			return f
		}
		if part.least > 0 && n > (maxStoredSize-p.least)/part.least {
			return damaged("a type is too large")
		}
		p.least, p.raw = p.least+n*part.least, p.raw && part.raw
		return nil
	}
	switch {
	case p.kind < kindString:
		p.least = int(kinds[p.kind].typ.Size())
	case p.kind == kindArray:
		if f := add(p.elem, p.length); f != nil {
			return f
		}
	case p.kind == kindStruct:
		for _, field := range p.fields {
			if f := add(field.plan, 1); f != nil {
				return f
			}
		}
	default:
		p.least, p.raw = 1, false
	}
	p.measured = true
	return nil
}

func (d *decoder) discard(n, each int) *fault {
	if each > 0 && n > math.MaxInt/each {
		return damaged("it promises more than it holds")
	}
	_, err := io.CopyN(io.Discard, d.r, int64(n*each))
	return readFault(err)
}

// skip passes n values of the stored type p.
func (d *decoder) skip(p *plan, n int) (f *fault) {
	if f := p.measureStored(0); f != nil {
		return f
	}
	if p.raw || p.least == 0 {
		return d.discard(n, p.least)
	}
	if d.skipDepth++; d.skipDepth > maxSkipDepth {
		return damaged("it nests more than %d deep", maxDepth)
	}
	for i := 0; i < n && f == nil; i++ {
		f = d.skipOne(p)
	}
	d.skipDepth--
	return f
}

func (d *decoder) skipOne(p *plan) *fault {
	switch p.kind {
	case kindArray:
		return d.skip(p.elem, p.length)
	case kindStruct:
		for _, field := range p.fields {
			if f := d.skip(field.plan, 1); f != nil {
				return f
			}
		}
		return nil
	case kindPointer, kindSlice, kindMap:
		return d.skipReference(p)
	case kindInterface, kindDense, kindVecDense:
		r, f := compiled(kinds[p.kind].typ)
		if f != nil {
			return f
		}
		return d.value(r.plan, reflect.New(r.typ).UnsafePointer())
	}
	n, f := d.uvarint()
	if f != nil {
		return f
	}
	return d.discard(n, 1)
}

func (d *decoder) skipReference(p *plan) *fault {
	// A field that is kept may refer to this object later.
	if kept := d.matching.readAs[p]; kept != nil {
		return d.value(kept, reflect.New(kept.typ).UnsafePointer())
	}
	mark, f := d.uvarint()
	if f != nil || mark == markNil {
		return f
	}
	if mark == markShared {
		_, f = d.uvarint()
		return f
	}
	if f := p.elem.measureStored(0); f != nil {
		return f
	}
	length := mark - markNew
	if p.hasIdentity(length) {
		d.objects = append(d.objects, object{typ: skippedObject})
	}
	switch p.kind {
	case kindPointer:
		return d.skip(p.elem, 1)
	case kindSlice:
		return d.skip(p.elem, length)
	}
	return d.skip(&plan{kind: kindStruct, fields: []field{{plan: p.key}, {plan: p.elem}}}, length)
}
