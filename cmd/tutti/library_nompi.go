//go:build !cgo || nompi

package main

func mpiLibrary() string { return "none" }
