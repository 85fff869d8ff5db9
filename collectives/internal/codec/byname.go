package codec

import (
	"io"
	"reflect"
	"slices"
	"unsafe"
)

// Changes are the fields, as paths such as .Layers[].Rate, that only one of the
// stored type and the destination's has.
type Changes struct {
	Missing  []string // from the data
	LeftOver []string // in the data
}

// DecodeByName is Decode that matches the fields of structs by name. A field that
// the data lacks gets its value in *defaults, which has the type of *dst, if
// structs, arrays and pointers alone lead to it there; otherwise it is zero.
func DecodeByName(dst, defaults any, r io.Reader, size int64) (Changes, error) {
	m := &matching{plans: map[[2]*plan]*plan{}, readAs: map[*plan]*plan{}, defaults: reflect.ValueOf(defaults).UnsafePointer()}
	if err := decode(dst, r, size, m); err != nil {
		return Changes{}, err
	}
	return m.Changes, nil
}

// A matching makes plans that read a stored type into the destination's. Their
// fields are in the stored order, with kindLeftOver for those that have no place.
type matching struct {
	Changes
	plans    map[[2]*plan]*plan // by stored and wanted plan
	readAs   map[*plan]*plan    // a plan that reads each stored one, if any does
	defaults unsafe.Pointer
}

// decode reads a value of the stored type into the want at the given address.
func (m *matching) decode(d *decoder, stored, want *plan, at unsafe.Pointer) *fault {
	p, f := m.match(stored, want)
	if f != nil {
		return f
	}
	for _, p := range m.plans {
		p.measure()
	}
	if f := d.value(p, at); f != nil {
		return f
	}
	m.report(p, "", &walk{within: map[*plan]bool{}})
	keepMissing(p, at, m.defaults, map[unsafe.Pointer]bool{})
	return nil
}

func (m *matching) match(stored, want *plan) (p *plan, f *fault) {
	if p, ok := m.plans[[2]*plan{stored, want}]; ok {
		return p, nil
	}
	if len(m.plans) > maxDepth {
		return nil, damaged("the description of the type is too large")
	}
	if stored.kind != want.kind || stored.length != want.length || want.elem == nil && want.kind != kindStruct {
		return want, comparison{}.compare(stored, want)
	}
	// Fields that are left over are measured with their struct, so that their sum cannot overflow.
	if f := stored.measureStored(0); f != nil {
		return nil, f
	}
	p = &plan{kind: want.kind, length: want.length, key: want.key, typ: want.typ, size: want.size}
	m.plans[[2]*plan{stored, want}], m.readAs[stored] = p, p
	switch want.kind {
	case kindStruct:
		return p, m.matchFields(p, stored.fields, want.fields)
	case kindMap:
		// Keys that lost a field could become equal.
		if f := (comparison{}).compare(stored.key, want.key); f != nil {
			return nil, f.under("[key]")
		}
	}
	if p.elem, f = m.match(stored.elem, want.elem); f != nil && want.kind != kindPointer {
		f = f.under("[]")
	}
	return p, f
}

func (m *matching) matchFields(p *plan, stored, want []field) (f *fault) {
	p.missing = slices.Clone(want)
	for _, s := range stored {
		i := slices.IndexFunc(p.missing, func(w field) bool { return w.name == s.name })
		if i < 0 {
			p.fields = append(p.fields, field{name: s.name, plan: &plan{kind: kindLeftOver, elem: s.plan, least: s.plan.least, measured: true}})
			continue
		}
		w := p.missing[i]
		if w.plan, f = m.match(s.plan, w.plan); f != nil {
			return f.under("." + w.name)
		}
		p.fields, p.missing = append(p.fields, w), slices.Delete(p.missing, i, i+1)
	}
	return nil
}

// maxPaths bounds a walk: types that refer to each other have countless paths.
// Past it, a type's changes are reported at one path only.
const maxPaths = 10_000

type walk struct {
	within map[*plan]bool // has every plan met so far
	steps  int
}

func (m *matching) report(p *plan, path string, w *walk) {
	if within, met := w.within[p]; within || met && w.steps > maxPaths {
		return
	}
	w.within[p], w.steps = true, w.steps+1
	for _, f := range p.missing {
		m.Missing = append(m.Missing, path+"."+f.name)
	}
	for _, f := range p.fields {
		m.report(f.plan, path+"."+f.name, w)
	}
	switch p.kind {
	case kindLeftOver:
		m.LeftOver = append(m.LeftOver, path)
	case kindPointer:
		m.report(p.elem, path, w)
	case kindArray, kindSlice, kindMap:
		m.report(p.elem, path+"[]", w)
	}
	w.within[p] = false
}

// keepMissing copies the fields that the data lacked from the value at old.
func keepMissing(p *plan, at, old unsafe.Pointer, done map[unsafe.Pointer]bool) {
	if old == nil || p.raw {
		return
	}
	switch p.kind {
	case kindStruct:
		for _, f := range p.missing {
			in := func(base unsafe.Pointer) reflect.Value {
				return reflect.NewAt(f.plan.typ, unsafe.Add(base, f.offset)).Elem()
			}
			in(at).Set(in(old))
		}
		for _, f := range p.fields {
			keepMissing(f.plan, unsafe.Add(at, f.offset), unsafe.Add(old, f.offset), done)
		}
	case kindArray:
		for i := range p.length {
			keepMissing(p.elem, unsafe.Add(at, i*p.elem.size), unsafe.Add(old, i*p.elem.size), done)
		}
	case kindPointer:
		if target := *(*unsafe.Pointer)(at); target != nil && !done[target] {
			done[target] = true
			keepMissing(p.elem, target, *(*unsafe.Pointer)(old), done)
		}
	}
}
