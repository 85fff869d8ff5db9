// Package grid makes a stencil code parallel in three calls: [New] arranges the
// ranks, [NewArray] cuts a global array into a block for each, and
// [Array.UpdateHalo] fetches the cells around that block from its neighbours.
//
// Ranks and cells are both in C order: the last coordinate runs fastest. A cell has
// global coordinates, and local ones that count from the start of this rank's
// block, so that those of the halo are negative or past the block's size.
//
// Every member makes the collective calls in the same order, from one goroutine at
// a time. Ranks that differ get [collectives.ErrMismatch], and the grid stays usable.
package grid
