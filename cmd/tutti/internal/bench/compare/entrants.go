package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti-hpc/tutti/cmd/tutti/internal/bench"
	"github.com/tutti-hpc/tutti/cmd/tutti/internal/bench/cloop"
	"github.com/tutti-hpc/tutti/internal/loopback"
)

//go:embed rivals
var rivals embed.FS

// An entrant is a program to time. Its command lacks only the socket.
type entrant struct {
	name    string
	command []string
	env     []string
	kinds   func(bench.Case) []int // its ways to make a call
}

func kindsOfTutti(bench.Case) []int { return []int{inPlace} }

func kindsOfC(c bench.Case) []int {
	switch {
	case c.MayBeInPlace():
		return []int{inPlace, outOfPlace}
	case c.HasOneBuffer():
		return []int{inPlace}
	}
	return []int{outOfPlace}
}

func onlyAllReduce(kinds ...int) func(bench.Case) []int {
	return func(c bench.Case) []int { return map[string][]int{"allreduce": kinds}[c.Call] }
}

// A field says who is entered, and how they run.
type field struct {
	ranks                        int
	overTCP, all                 bool
	openMPI5, baseline, launcher string
}

// python is Debian's, which has Debian's mpi4py and torch.
const python = "/usr/bin/python3"

// prepare builds what is installed, and lists it after tutti.
func (f field) prepare(ctx context.Context, dir string) ([]entrant, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.CopyFS(dir, rivals), os.CopyFS(dir, cloop.Source)); err != nil {
		return nil, err
	}
	source := func(name string) string { return filepath.Join(dir, "rivals", name) }
	launch := func(mpirun string, words ...string) []string {
		if f.launcher != "" {
			return append(strings.Fields(f.launcher), words...)
		}
		return slices.Concat([]string{mpirun, "-n", strconv.Itoa(f.ranks), "--bind-to", "core"}, words)
	}
	openMPI := []string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_CC=cc"}
	if f.overTCP {
		openMPI = append(openMPI, "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo")
	}
	mpirun, mpicc := "mpirun.openmpi", "mpicc.openmpi"
	if _, err := exec.LookPath(mpirun); err != nil {
		mpirun, mpicc = "mpirun", "mpicc"
	}
	var entrants []entrant
	for _, build := range []struct{ name, program string }{{"tutti", self}, {"baseline", f.baseline}} {
		env := openMPI
		if f.overTCP {
			master, err := loopback.Reserve()
			if err != nil {
				return nil, err
			}
			env = slices.Concat(env, []string{fmt.Sprint("MASTER_ADDR=", master), "TUTTI_TRANSPORT=tcp", "TUTTI_SHM=off"})
		}
		if build.program != "" {
			entrants = append(entrants, entrant{build.name, launch(mpirun, build.program, "--serve"), env, kindsOfTutti})
		}
	}

	// add enters a rival if the command that prepares it succeeds.
	add := func(e entrant, check ...string) {
		cmd := exec.CommandContext(ctx, check[0], check[1:]...)
		cmd.Env = append(os.Environ(), e.env...)
		if output, err := cmd.CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "leaving out %s: %v\n%s", e.name, err, output)
		} else {
			entrants = append(entrants, e)
		}
	}
	addC := func(library, mpicc, mpirun string) {
		program := filepath.Join(dir, strconv.Itoa(len(entrants)))
		add(entrant{"C " + library, launch(mpirun, program), openMPI, kindsOfC},
			mpicc, "-O2", "-o", program, source("serve.c"), filepath.Join(dir, "loop.c"))
	}
	addC("Open MPI 4", mpicc, mpirun)
	if f.openMPI5 != "" {
		addC("Open MPI 5", filepath.Join(f.openMPI5, "bin", "mpicc"), filepath.Join(f.openMPI5, "bin", "mpirun"))
	}
	if !f.all {
		return entrants, nil
	}
	if !f.overTCP {
		addC("MPICH", "mpicc.mpich", "mpirun.mpich")
		add(entrant{"mpi4py", launch(mpirun, python, source("allreduce.py"), "mpi4py"), openMPI, onlyAllReduce(inPlace, outOfPlace)},
			python, "-c", "import mpi4py, numpy")
	}
	// Unbound, since gloo works on threads of its own.
	gloo := []string{mpirun, "-n", strconv.Itoa(f.ranks), "--bind-to", "none", python, source("allreduce.py"), "gloo"}
	add(entrant{"gloo", gloo, slices.Concat(openMPI, []string{"GLOO_SOCKET_IFNAME=lo"}), onlyAllReduce(inPlace)}, python, "-c", "import torch")
	return entrants, nil
}
