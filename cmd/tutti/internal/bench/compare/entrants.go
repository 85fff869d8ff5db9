package main

import (
	"context"
	"embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

//go:embed rivals
var rivals embed.FS

// An entrant is a program to time. Its command lacks only the socket.
type entrant struct {
	name    string
	command []string
	env     []string
	kinds   []int
}

// python is Debian's, which has Debian's mpi4py and torch.
const python = "/usr/bin/python3"

// prepare builds what is installed, and lists it after tutti.
func prepare(ctx context.Context, dir string, overTCP bool, openMPI5 string) ([]entrant, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := os.CopyFS(dir, rivals); err != nil {
		return nil, err
	}
	source := func(name string) string { return filepath.Join(dir, "rivals", name) }
	launch := func(mpirun string, words ...string) []string {
		return slices.Concat([]string{mpirun, "-n", strconv.Itoa(ranks), "--bind-to", "core"}, words)
	}
	openMPI := []string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_CC=cc"}
	tutti := openMPI
	if overTCP {
		openMPI = append(openMPI, "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo")
		tutti = slices.Concat(openMPI, meetingPoint(), []string{"TUTTI_TRANSPORT=tcp", "TUTTI_SHM=off"})
	}
	mpirun, mpicc := "mpirun.openmpi", "mpicc.openmpi"
	if _, err := exec.LookPath(mpirun); err != nil {
		mpirun, mpicc = "mpirun", "mpicc"
	}
	entrants := []entrant{{"tutti", launch(mpirun, self, "--serve"), tutti, []int{inPlace}}}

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
	both := []int{inPlace, outOfPlace}
	addC := func(library, mpicc, mpirun string) {
		program := filepath.Join(dir, strconv.Itoa(len(entrants)))
		add(entrant{"C " + library, launch(mpirun, program), openMPI, both}, mpicc, "-O2", "-o", program, source("allreduce.c"))
	}
	addC("Open MPI 4", mpicc, mpirun)
	if openMPI5 != "" {
		addC("Open MPI 5", filepath.Join(openMPI5, "bin", "mpicc"), filepath.Join(openMPI5, "bin", "mpirun"))
	}
	if !overTCP {
		addC("MPICH", "mpicc.mpich", "mpirun.mpich")
		add(entrant{"mpi4py", launch(mpirun, python, source("allreduce.py"), "mpi4py"), openMPI, both}, python, "-c", "import mpi4py, numpy")
	}
	// Unbound, since gloo works on threads of its own.
	gloo := []string{mpirun, "-n", strconv.Itoa(ranks), "--bind-to", "none", python, source("allreduce.py"), "gloo"}
	add(entrant{"gloo", gloo, slices.Concat(openMPI, []string{"GLOO_SOCKET_IFNAME=lo"}), []int{inPlace}}, python, "-c", "import torch")
	return entrants, nil
}

// meetingPoint names a loopback port that is free, or else lets tutti complain.
func meetingPoint() []string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil
	}
	defer listener.Close() //nolint:errcheck // nothing was sent
	return []string{"MASTER_ADDR=" + listener.Addr().String()}
}
