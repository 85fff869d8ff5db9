//go:build cgo && !nompi

package mpi

// RefusalGrace lets a test wait less for a refusal that never comes, or longer on a busy machine.
var RefusalGrace = &refusalGrace
