// Package cloop makes MPI calls from a C loop, with no Go in between.
package cloop

import "embed"

// Source is the loop, for a stand-alone C program to compile.
//
//go:embed halo.c loop.c loop.h
var Source embed.FS
