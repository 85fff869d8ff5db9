package codec

import (
	"encoding/binary"
	"math/bits"
	"reflect"
	"slices"
	"sync"
)

// A plan says how to store one type. Plans of recursive types form cycles.
type plan struct {
	// The structure, which is stored beside the value.
	kind      kind
	length    int   // of an array
	key, elem *plan // of a map; elem also of an array, pointer or slice
	fields    []field

	// What this program knows besides; unset in a plan read from a header.
	typ      reflect.Type
	index    int  // in the header's table
	size     int  // bytes in memory
	least    int  // bytes that every value takes when stored
	raw      bool // the stored bytes are the bytes in memory
	hasBool  bool // some of those bytes must be 0 or 1
	measured bool
	missing  []field // in a plan that matches by name, those that the data lacks
}

type field struct {
	name   string
	offset uintptr
	plan   *plan
}

// A root is the plan of a whole value, and the bytes that precede that value.
type root struct {
	*plan
	header []byte
}

// roots caches compiled: reflect.Type to *root.
var roots sync.Map

func compiled(t reflect.Type) (*root, *fault) {
	if r, ok := roots.Load(t); ok {
		return r.(*root), nil
	}
	if bits.UintSize != 64 || binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		return nil, faultf("values need a 64-bit little-endian machine")
	}
	c := compiler{byType: map[reflect.Type]*plan{}}
	p, f := c.compile(t)
	if f != nil {
		return nil, f
	}
	for _, p := range c.table {
		p.measure()
	}
	r := &root{p, headerOf(c.table)}
	roots.Store(t, r)
	return r, nil
}

type compiler struct {
	byType map[reflect.Type]*plan
	table  []*plan
}

func (c *compiler) compile(t reflect.Type) (p *plan, f *fault) {
	if p, ok := c.byType[t]; ok {
		return p, nil
	}
	p = &plan{kind: kindOf(t), typ: t, index: len(c.table), size: int(t.Size())}
	c.byType[t] = p
	c.table = append(c.table, p)
	switch p.kind {
	case 0:
		return nil, processBound(t)
	case kindStruct:
		return p, c.compileFields(p)
	case kindPointer:
		p.elem, f = c.compile(t.Elem())
		return p, f
	case kindMap:
		if p.key, f = c.compile(t.Key()); f != nil {
			return nil, f.under("[key]")
		}
	case kindArray:
		p.length = t.Len()
	case kindSlice:
	default:
		return p, nil
	}
	if p.elem, f = c.compile(t.Elem()); f != nil {
		return nil, f.under("[]")
	}
	return p, nil
}

// processBoundPackages keep locks, handles and addresses in fields that look
// like plain data. A mutex saved while held would be loaded held.
var processBoundPackages = []string{"hash/maphash", "os", "reflect", "sync", "time", "unique", "weak"}

func processBound(t reflect.Type) *fault {
	return faultf("a %v means nothing in another process", t)
}

func (c *compiler) compileFields(p *plan) *fault {
	for sf := range p.typ.Fields() {
		if slices.Contains(processBoundPackages, sf.PkgPath) {
			return processBound(p.typ)
		}
		if sf.Name == "_" {
			continue
		}
		inner, f := c.compile(sf.Type)
		if f != nil {
			return f.under("." + sf.Name)
		}
		p.fields = append(p.fields, field{sf.Name, sf.Offset, inner})
	}
	return nil
}

// measure runs once all plans exist, as a type may hold by value a type that
// leads back to it.
func (p *plan) measure() {
	if p.measured {
		return
	}
	p.measured = true
	switch {
	case p.kind < kindString:
		p.least, p.raw, p.hasBool = p.size, true, p.kind == kindBool
	case p.kind == kindArray:
		p.elem.measure()
		p.least, p.raw, p.hasBool = p.length*p.elem.least, p.elem.raw, p.elem.hasBool
	case p.kind == kindStruct:
		p.raw = true
		for _, f := range p.fields {
			f.plan.measure()
			p.raw = p.raw && f.plan.raw && int(f.offset) == p.least
			p.least += f.plan.least
			p.hasBool = p.hasBool || f.plan.hasBool
		}
		p.raw = p.raw && p.least == p.size // padding is never stored
	default:
		p.least = 1
	}
}
