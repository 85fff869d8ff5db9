// Package collectives has the collective operations and messages of MPI, checked:
// a mistake is an error or a report, not a silent hang or a wrong result.
//
// Start with [Main]. The same program runs under mpirun or srun, over TCP with
// no MPI at all, alone, and in a unit test (see package grouptest). Ranks on
// one host exchange data through shared memory.
//
// # Collective calls
//
// Every member of a [Group] makes the same collective calls in the same order.
// Each call first compares the operation, element type, length, op and root
// across the group. If they differ, or a rank's own arguments are bad, every
// rank gets an error that says who passed what ([ErrMismatch]). No buffer has
// changed then, and the group stays usable.
//
// A rank waits for late ones until its context ends. It then gives up with a
// [*StallError], which breaks the group for every member ([ErrBroken]), as the
// loss of a peer does. Only then may ranks see different outcomes of a call,
// and its output buffers are undefined.
//
// # Buffers
//
// Slices are used in place, and the destination comes before the source; they
// may overlap. A call owns its buffers until it returns, and a [Request] until
// it is done; a call that would disturb those gets [ErrOverlap]. Elements are numbers, bools, or structs and arrays of those.
// Values that hold pointers go through the calls named Value or Values, which
// deliver them exactly or refuse them.
//
// # Finding mistakes
//
// Ranks that wait for each other are logged within seconds, each with its call and
// line. [WithStrict] makes that and other suspected mistakes errors, and
// TUTTI_PROFILE=1 shows where the time goes.
//
// # Goroutines
//
// Goroutines may use different groups at once, and send and receive at once on
// one. Two goroutines racing into collectives on one group break it.
package collectives
