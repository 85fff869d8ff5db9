// Package callsite finds the line of the user's program that called the library.
package callsite

import (
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
)

const library = "github.com/tutti-hpc/tutti/collectives"

// A Site is a call of the library. It is zero on a goroutine of the library's own.
type Site struct {
	Call string // the function that the user called, such as "UpdateHalo"
	Line string // such as "heat/main.go:42"
}

// Find looks through what Capture wrote.
func Find(stack []uintptr) (s Site) {
	if end := slices.Index(stack, 0); end >= 0 {
		stack = stack[:end]
	}
	for frames, more := runtime.CallersFrames(stack), len(stack) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		ours := strings.HasPrefix(f.Function, library+".") || strings.HasPrefix(f.Function, library+"/")
		switch {
		case ours && !strings.HasSuffix(f.File, "_test.go"):
			name := strings.TrimSuffix(f.Function, "[...]")
			s.Call = name[strings.LastIndexByte(name, '.')+1:]
		case f.Function == "", strings.HasPrefix(f.Function, "runtime."), strings.HasPrefix(f.Function, "sync."):
		default:
			s.Line = fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(f.File)), path.Base(f.File), f.Line)
			return s
		}
	}
	return Site{}
}
