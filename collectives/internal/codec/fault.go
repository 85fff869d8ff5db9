package codec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

var (
	// ErrType means that the bytes hold a type of another structure than the
	// destination's.
	ErrType = errors.New("the type differs")
	// ErrFields is an ErrType about which fields a struct has, or their order.
	ErrFields = fmt.Errorf("%w", ErrType)
	// ErrDamaged means that no value encodes to the bytes.
	ErrDamaged = errors.New("damaged data")
	// ErrOwnMethod means that a type's own method refused the bytes.
	ErrOwnMethod = errors.New("failed to decode itself")
)

// maxSteps is how much of a path a message shows.
const maxSteps = 24

// A fault is an error on its way up from a part of a value, gathering its path.
type fault struct {
	cause  error
	steps  []string // innermost first
	elided bool
}

func faultf(format string, args ...any) *fault {
	return &fault{cause: fmt.Errorf(format, args...)}
}

func damaged(format string, args ...any) *fault {
	return faultf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// under records that the fault lies within the part that step leads to.
func (f *fault) under(step string) *fault {
	if len(f.steps) == maxSteps {
		f.steps, f.elided = f.steps[1:], true
	}
	f.steps = append(f.steps, step)
	return f
}

func (f *fault) underIndex(i int) *fault { return f.under(fmt.Sprintf("[%d]", i)) }

func (f *fault) underKey(key reflect.Value) *fault { return f.under(fmt.Sprintf("[%#v]", key)) }

// in words the fault for a value of type t. A nil fault gives nil.
func (f *fault) in(action string, t reflect.Type) error {
	if f == nil {
		return nil
	}
	if len(f.steps) == 0 {
		return fmt.Errorf("%s %v: %w", action, t, f.cause)
	}
	var path strings.Builder
	for _, step := range slices.Backward(f.steps) {
		path.WriteString(step)
	}
	if f.elided {
		path.WriteString("...")
	}
	return fmt.Errorf("%s %v at %s: %w", action, t, &path, f.cause)
}
