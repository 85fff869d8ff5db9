//go:build !amd64 && !arm64

package callsite

import "runtime"

// Capture fills stack with the caller's return addresses, and then zeros.
func Capture(stack []uintptr) { clear(stack[runtime.Callers(2, stack):]) }
