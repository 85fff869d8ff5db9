package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/tutti-hpc/tutti/collectives/internal/codec"
)

// A state is what a rank passes to Save or Load.
type state struct {
	global, local any
	sharded       bool
	shards        []Shard
}

// describe words what the ranks must agree on, beside the name of the call.
func (st state) describe() (text string) {
	if st.sharded {
		text = "Sharded"
	}
	if st.local == nil {
		return text + " without local state"
	}
	return text + " with local state"
}

// check returns the boxes by array, if all of st is sound.
func (st state) check() ([]holding, error) {
	if st.local != nil {
		if err := codec.Check(unwrap(st.local)); err != nil {
			return nil, fmt.Errorf("local state: %w", err)
		}
	}
	if st.global == nil {
		return nil, errors.New("the global state is nil: pass &struct{}{} if there is none")
	}
	if err := codec.Check(unwrap(st.global)); err != nil {
		return nil, fmt.Errorf("global state: %w", err)
	}
	return holdingsOf(st.shards)
}

// A Match is a destination whose fields are matched by name. A load that succeeds
// sets its two lists, which hold paths such as ".Layers[].Rate".
type Match struct {
	Missing  []string // fields that the checkpoint lacks
	LeftOver []string // fields that only the checkpoint has

	dst any
}

// ByName returns what to pass in place of dst, to any call that loads, to read state
// that was saved before its structs gained, lost or reordered fields.
//
// A missing field keeps the value that it has in *dst, so set defaults first. In the
// elements of slices and maps it is zero. A field that is left over is dropped. One
// whose type has changed in any other way is still an error.
func ByName[T any](dst *T) *Match { return &Match{dst: dst} }

func unwrap(v any) any {
	if m, ok := v.(*Match); ok && m != nil {
		return m.dst
	}
	return v
}

// A staged value has been read, and is yet to replace its destination.
type staged struct {
	dst, value any
	changes    codec.Changes
}

// stage reads a value for dst from the rest of r.
func stage(dst any, r *blockReader) (_ *staged, err error) {
	s := &staged{dst: dst, value: reflect.New(reflect.TypeOf(unwrap(dst)).Elem()).Interface()}
	if m, ok := dst.(*Match); ok {
		s.changes, err = codec.DecodeByName(s.value, m.dst, r, r.dataLeft())
	} else if err = codec.Decode(s.value, r, r.dataLeft()); errors.Is(err, codec.ErrFields) {
		err = fmt.Errorf("%w; checkpoint.ByName loads the fields that both have", err)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, r) // the last block may be just a checksum
	}
	return s, err
}

// assign does nothing for nil.
func (s *staged) assign() {
	if s == nil {
		return
	}
	reflect.ValueOf(unwrap(s.dst)).Elem().Set(reflect.ValueOf(s.value).Elem())
	if m, ok := s.dst.(*Match); ok {
		m.Missing, m.LeftOver = s.changes.Missing, s.changes.LeftOver
	}
}
