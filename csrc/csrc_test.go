//go:build cgo && !nompi

package csrc_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// user includes the header from outside csrc, as package mpi does.
const user = `package main

// #cgo CFLAGS: -I${SRCDIR}/csrc
// #include "shim.h"
import "C"

import _ "scratch/csrc"

func main() { print(C.VERSION) }
`

// The module has the real csrc.go, and a header that leaves no trace in csrc's object code.
func TestEditingTheHeaderRebuildsItsUsers(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	source, err := os.ReadFile("csrc.go")
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(filepath.Join(dir, "csrc"), 0o700))
	write("csrc/csrc.go", string(source))
	write("go.mod", "module scratch\n\ngo 1.21\n")
	write("main.go", user)

	for _, version := range []string{"1", "2"} {
		write("csrc/shim.h", "#define VERSION "+version+"\n")
		run := exec.CommandContext(t.Context(), "go", "run", ".")
		run.Dir, run.Env = dir, append(os.Environ(), "GOWORK=off")
		output, err := run.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Equal(t, version, string(output))
	}
}

// standardABI makes the installed mpi.h differ as that of MPI 5's standard ABI does.
const standardABI = `#include_next <mpi.h>
#undef MPI_ABI_VERSION
#undef MPI_Comm_c2f
#undef MPI_Comm_f2c
#define MPI_ABI_VERSION 1
#pragma GCC poison MPI_Comm_c2f MPI_Comm_f2c MPI_Fint
int MPI_Comm_toint(MPI_Comm comm);
MPI_Comm MPI_Comm_fromint(int comm);
`

func TestCompilesWithoutFortranConversions(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "mpi.h"), []byte("#pragma once\n"+standardABI), 0o600))
	compile := exec.CommandContext(t.Context(), "sh", "-c",
		`mpicc -I"$0" -fsyntax-only -Werror=implicit-function-declaration *.c`, dir)
	if _, err := exec.LookPath("mpicc"); err != nil {
		t.Skip(err)
	}
	output, err := compile.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
