package codec

import (
	"encoding"
	"fmt"
	"reflect"
	"unsafe"
)

// These are encoding/gob's interfaces, the only binary form that math/big has.
type (
	gobEncoder interface{ GobEncode() ([]byte, error) }
	gobDecoder interface{ GobDecode([]byte) error }
)

// A methodPair is the two interfaces by which a type stores itself.
type methodPair [2]reflect.Type

var (
	binaryMethods = methodPair{reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.BinaryUnmarshaler]()}
	gobMethods    = methodPair{reflect.TypeFor[gobEncoder](), reflect.TypeFor[gobDecoder]()}
)

// declaredBy reports whether t has both methods and they are surely its own.
// One promoted from an embedded field would drop the other fields, and reflect
// cannot tell it from one that overrides it.
func (m methodPair) declaredBy(t reflect.Type) bool {
	for _, method := range m {
		if !reflect.PointerTo(t).Implements(method) || mayPromote(t, method) {
			return false
		}
	}
	return true
}

func mayPromote(t, method reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for f := range t.Fields() {
		if f.Anonymous && (f.Type.Implements(method) || reflect.PointerTo(f.Type).Implements(method)) {
			return true
		}
	}
	return false
}

func (k kind) usesGob() bool { return k != kindBinary && k != kindTime }

func (e *encoder) marshaler(p *plan, at unsafe.Pointer) *fault {
	var data []byte
	v := reflect.NewAt(p.typ, at).Interface()
	err := guarded(func() (err error) {
		if p.kind.usesGob() {
			data, err = v.(gobEncoder).GobEncode()
		} else {
			data, err = v.(encoding.BinaryMarshaler).MarshalBinary()
		}
		return err
	})
	if err != nil {
		return faultf("%v failed to encode itself: %w", p.typ, err)
	}
	e.uvarint(len(data))
	e.write(data)
	return nil
}

func (d *decoder) marshaler(p *plan, at unsafe.Pointer) *fault {
	data, f := d.counted()
	if f != nil {
		return f
	}
	v := reflect.NewAt(p.typ, at).Interface()
	err := guarded(func() error {
		if p.kind.usesGob() {
			return v.(gobDecoder).GobDecode(data)
		}
		return v.(encoding.BinaryUnmarshaler).UnmarshalBinary(data)
	})
	if err != nil {
		return faultf("%v %w: %w", p.typ, ErrOwnMethod, err)
	}
	return nil
}

// guarded turns a panic in a type's own method into an error: few of them are
// written with damaged input in mind.
func guarded(method func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return method()
}
