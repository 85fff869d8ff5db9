//go:build amd64 || arm64

package callsite

// Capture fills stack with the caller's return addresses, and then zeros. It follows
// frame pointers, since runtime.Callers takes longer than a whole small call.
//
//go:noescape
func Capture(stack []uintptr)
