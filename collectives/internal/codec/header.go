package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
)

// formatVersion is the first byte of every encoded value.
const formatVersion = 1

// headerOf describes the structure of table[0]. Names of types and packages are
// left out, so that they may change.
func headerOf(table []*plan) []byte {
	var b []byte
	number := func(n int) { b = binary.AppendUvarint(b, uint64(n)) }
	number(len(table))
	for _, p := range table {
		b = append(b, byte(p.kind))
		switch p.kind {
		case kindArray:
			number(p.length)
		case kindMap:
			number(p.key.index)
		case kindStruct:
			number(len(p.fields))
			for _, f := range p.fields {
				number(len(f.name))
				b = append(b, f.name...)
				number(f.plan.index)
			}
		}
		if p.elem != nil {
			number(p.elem.index)
		}
	}
	return append(binary.AppendUvarint([]byte{formatVersion}, uint64(len(b))), b...)
}

// table reads the description of the stored type.
func (d *decoder) table() ([]byte, *fault) {
	version, f := d.uvarint()
	if f != nil {
		return nil, f
	}
	if version != formatVersion {
		return nil, faultf("the value has format %d, and this release reads format %d", version, formatVersion)
	}
	return d.counted()
}

// header reads the stored type, and returns nil if it is plainly want's.
func (d *decoder) header(want *root) (stored *plan, f *fault) {
	table, f := d.table()
	if f != nil {
		return nil, f
	}
	if _, n := binary.Uvarint(want.header[1:]); bytes.Equal(table, want.header[1+n:]) {
		return nil, nil
	}
	return parseTable(table)
}

// A tableParser keeps its first fault, and gives harmless answers after it.
type tableParser struct {
	decoder
	table []plan
	fault *fault
}

func parseTable(data []byte) (*plan, *fault) {
	t := tableParser{decoder: decoder{r: bytes.NewReader(data), unreserved: len(data)}}
	t.table = make([]plan, max(1, t.count()))
	for i := range t.table {
		t.entry(&t.table[i])
	}
	return &t.table[0], t.fault
}

func (t *tableParser) entry(p *plan) {
	p.kind = kind(t.below(int(kindEnd)))
	switch p.kind {
	case 0:
		t.fail()
	case kindArray:
		p.length, p.elem = t.number(), t.reference()
	case kindMap:
		p.key, p.elem = t.reference(), t.reference()
	case kindPointer, kindSlice:
		p.elem = t.reference()
	case kindStruct:
		p.fields = make([]field, t.count())
		for i := range p.fields {
			name := make([]byte, t.count())
			if t.read(name) != nil {
				t.fail()
			}
			p.fields[i] = field{name: string(name), plan: t.reference()}
		}
	}
}

func (t *tableParser) fail() int {
	if t.fault == nil {
		t.fault = damaged("the description of the type makes no sense")
	}
	return 0
}

func (t *tableParser) number() int {
	if n, f := t.uvarint(); f == nil && t.fault == nil {
		return n
	}
	return t.fail()
}

func (t *tableParser) below(limit int) int {
	if n := t.number(); n < limit {
		return n
	}
	return t.fail()
}

func (t *tableParser) count() int {
	if n := t.number(); t.reserve(n, 1) == nil {
		return n
	}
	return t.fail()
}

func (t *tableParser) reference() *plan { return &t.table[t.below(len(t.table))] }

// A comparison walks a stored type and the destination's side by side. Their
// tables may differ though the structure is the same, as when one type has been
// split into two.
type comparison map[[2]*plan]bool

func differs(format string, args ...any) *fault {
	return faultf("%w: %s", ErrType, fmt.Sprintf(format, args...))
}

func fieldsDiffer(format string, args ...any) *fault {
	return faultf("%w: %s", ErrFields, fmt.Sprintf(format, args...))
}

func (seen comparison) compare(stored, want *plan) *fault {
	if seen[[2]*plan{stored, want}] {
		return nil
	}
	seen[[2]*plan{stored, want}] = true
	switch {
	case len(seen) > maxDepth:
		return damaged("the description of the type is too large")
	case stored.kind != want.kind:
		return differs("the data holds %v, the destination %v", stored.kind, want.kind)
	case stored.length != want.length:
		return differs("the data holds an array of %d, the destination one of %d", stored.length, want.length)
	case want.kind == kindStruct:
		return seen.compareFields(stored.fields, want.fields)
	case want.kind == kindPointer:
		return seen.compare(stored.elem, want.elem)
	case want.kind == kindMap:
		if f := seen.compare(stored.key, want.key); f != nil {
			return f.under("[key]")
		}
	}
	if want.elem != nil {
		if f := seen.compare(stored.elem, want.elem); f != nil {
			return f.under("[]")
		}
	}
	return nil
}

func (seen comparison) compareFields(stored, want []field) *fault {
	gone, added := namesMissing(stored, want), namesMissing(want, stored)
	switch {
	case gone != nil && added != nil:
		return fieldsDiffer("only the data has the fields %q, and only the destination %q", gone, added)
	case gone != nil:
		return fieldsDiffer("only the data has the fields %q", gone)
	case added != nil:
		return fieldsDiffer("only the destination has the fields %q", added)
	case len(stored) != len(want):
		return damaged("the description of the type repeats a field")
	}
	for i, w := range want {
		if stored[i].name != w.name {
			return fieldsDiffer("the order of fields: the data has %s where the destination has %s", stored[i].name, w.name)
		}
		if f := seen.compare(stored[i].plan, w.plan); f != nil {
			return f.under("." + w.name)
		}
	}
	return nil
}

// namesMissing lists the fields of a that b lacks.
func namesMissing(a, b []field) (names []string) {
	for _, f := range a {
		if !slices.ContainsFunc(b, func(g field) bool { return g.name == f.name }) {
			names = append(names, f.name)
		}
	}
	return names
}
