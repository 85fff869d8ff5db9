//go:build cgo && !nompi

package main

import "github.com/tutti-hpc/tutti/internal/testjob"

func init() { launchers = append(launchers, testjob.MPI{Ranks: 3}) }
