package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version names the release that go install fetched, or the commit that go
// build saw, and what it was built with.
func version() string {
	release := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		release = info.Main.Version
	}
	return fmt.Sprintf("%s\nGo: %s\nMPI library: %s", release, runtime.Version(), mpiLibrary())
}
