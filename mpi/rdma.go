//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

import (
	"log/slog"
	"os"
	"strings"

	"github.com/tutti-hpc/tutti/internal/regcache"
	"github.com/tutti-hpc/tutti/world"
)

// The runtime and regcache have seen the GODEBUG of csrc/godebug.c, so the program
// and its children get their own environment back.
func init() {
	name, value, ok := strings.Cut(C.GoString(C.tutti_displaced), "=")
	if !ok {
		return
	}
	// These fail only on a bad name. An earlier init may have added to GODEBUG.
	if users := strings.TrimPrefix(os.Getenv("GODEBUG"), "madvdontneed=0,"); users != "" || name == "GODEBUG" {
		_ = os.Setenv("GODEBUG", users)
	} else {
		_ = os.Unsetenv("GODEBUG")
	}
	if _, set := os.LookupEnv(name); !set {
		_ = os.Setenv(name, value)
	}
}

// warnOfStaleCaches speaks once for each host, where the launcher tells which they are.
func warnOfStaleCaches() {
	launch, _ := world.Detect() // with a bad variable, every rank speaks
	if p := regcache.Current(); p.Unsafe != nil && launch.LocalRank.Value == 0 {
		slog.Warn("mpi: an RDMA network may silently carry stale data", "protection", p.String())
	}
}
