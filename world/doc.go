// Package world tells a process where it stands in a parallel job. It is pure
// Go and sends no message.
//
// [Detect] reads what the launcher (mpirun, srun, torchrun, ...) left in the
// environment. Launchers tell different things, so each value of the resulting
// [Launch] may be unknown.
//
// A [World] is a complete position: node, rank and worker goroutine, with their
// counts. It comes from a collectives.Group, which asks every rank for its
// host; from [Launch.World], where the launcher tells enough; or from [New] and
// [FromHosts].
//
// Package mesh arranges ranks in groups, and package partition deals samples
// to them.
package world
