// Package codec turns Go values into bytes and back. A value arrives exactly,
// or is refused with the path of the part at fault.
//
// The bytes are a stored format: a description of the type's structure, then
// the value. docs/values.md gives the rules and the layout.
package codec

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"reflect"
	"unsafe"
)

const (
	// maxDepth bounds how many pointers, slices, maps and interfaces may nest,
	// because a stack overflow cannot be recovered from.
	maxDepth = 100_000
	// streamBuffer gathers small parts; larger ones bypass it.
	streamBuffer = 64 << 10
)

// Marshal returns the bytes of *v.
func Marshal[T any](v *T) ([]byte, error) {
	root, err := rootOf(reflect.TypeFor[T](), v == nil)
	if err != nil {
		return nil, err
	}
	var out struct { // one allocation for both
		buffer  bytes.Buffer
		encoder encoder
	}
	out.buffer.Grow(len(root.header) + root.least + 32)
	out.encoder.w = &out.buffer
	if err := out.encoder.root(root, unsafe.Pointer(v)); err != nil {
		return nil, err
	}
	return out.buffer.Bytes(), nil
}

// Unmarshal replaces *dst with the value in data, and keeps no reference to
// data. An error leaves *dst untouched.
func Unmarshal[T any](dst *T, data []byte) error {
	root, err := rootOf(reflect.TypeFor[T](), dst == nil)
	if err != nil {
		return err
	}
	var in struct { // one allocation for both
		reader  bytes.Reader
		decoder decoder
	}
	in.reader.Reset(data)
	in.decoder = decoder{r: &in.reader, unreserved: len(data)}
	fresh := new(T)
	if err := in.decoder.root(root, unsafe.Pointer(fresh)); err != nil {
		return err
	}
	*dst = *fresh
	return nil
}

// Encode writes to w what Marshal returns for the pointer v. Large slices and
// matrices go to w from where they lie. After an error w may hold a part.
func Encode(w io.Writer, v any) error {
	root, pointer, err := rootBehind(v)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, streamBuffer)
	e := encoder{w: buffered}
	if err := e.root(root, pointer.UnsafePointer()); err != nil {
		return err
	}
	return buffered.Flush()
}

// Size returns the length of what Marshal returns, and copies no slice for it.
func Size[T any](v *T) (int, error) {
	root, err := rootOf(reflect.TypeFor[T](), v == nil)
	if err != nil {
		return 0, err
	}
	var size counter
	e := encoder{w: &size}
	err = e.root(root, unsafe.Pointer(v))
	return int(size), err
}

type counter int

func (c *counter) Write(b []byte) (int, error) {
	*c += counter(len(b))
	return len(b), nil
}

// Decode is Unmarshal for the pointer dst and the next size bytes of r. Large
// slices and matrices are read straight into their final place.
func Decode(dst any, r io.Reader, size int64) error { return decode(dst, r, size, nil) }

func decode(dst any, r io.Reader, size int64, m *matching) error {
	root, pointer, err := rootBehind(dst)
	if err != nil {
		return err
	}
	d := decoder{r: bufio.NewReaderSize(io.LimitReader(r, size), streamBuffer), unreserved: int(size), matching: m}
	fresh := reflect.New(root.typ)
	if err := d.root(root, fresh.UnsafePointer()); err != nil {
		return err
	}
	pointer.Elem().Set(fresh.Elem())
	return nil
}

// Check returns the error that Encode and Decode would give for the pointer v
// whatever the value.
func Check(v any) error {
	_, _, err := rootBehind(v)
	return err
}

func rootBehind(v any) (*root, reflect.Value, error) {
	pointer := reflect.ValueOf(v)
	if pointer.Kind() != reflect.Pointer {
		return nil, pointer, fmt.Errorf("need a pointer to the value, not a %T", v)
	}
	root, err := rootOf(pointer.Type().Elem(), pointer.IsNil())
	return root, pointer, err
}

func rootOf(t reflect.Type, isNil bool) (*root, error) {
	if isNil {
		return nil, fmt.Errorf("the pointer to the %v is nil", t)
	}
	root, f := compiled(t)
	return root, f.in("cannot encode", t)
}
