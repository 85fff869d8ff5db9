//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

import (
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/world"
)

// Cart is a communicator whose ranks form a grid, in row-major order: the last
// coordinate changes fastest. Pass its Comm to any call.
//
// A rank beyond the grid has a nil Cart, whose methods act as those of a nil
// [Comm]. It has no Comm field to pass.
type Cart struct {
	*Comm
	dims     []int
	periodic []bool
}

// DimsCreate replaces the zeros in dims so that the grid has size ranks and is
// as near to a cube as it can be (MPI_Dims_create). It is local.
func DimsCreate(size Rank, dims []int) error {
	return failure("DimsCreate", local(func() error {
		if size < 1 || size > math.MaxInt32 {
			return ErrArg.because("a grid cannot have %d ranks", size)
		}
		fixed, err := gridSize(dims, 0, int(size))
		if err != nil {
			return err
		}
		if int(size)%fixed != 0 || fixed != int(size) && !slices.Contains(dims, 0) {
			return ErrDims.because("%d ranks do not fill a grid of %v", size, dims)
		}
		if len(dims) == 0 {
			return nil
		}
		filled := cInts(dims)
		if err := check(C.tutti_dims_create(C.int(size), C.int(len(dims)), &filled[0])); err != nil {
			return err
		}
		for i, n := range filled {
			dims[i] = int(n)
		}
		return nil
	}))
}

// gridSize returns the product of the nonzero dims, each at least smallest.
func gridSize(dims []int, smallest, ranks int) (int, error) {
	product := 1
	for _, n := range dims {
		if n < smallest {
			return 0, ErrDims.because("the grid %v has a side of %d", dims, n)
		}
		if n > ranks/product {
			return 0, ErrDims.because("the grid %v needs more than %d ranks", dims, ranks)
		}
		product *= max(n, 1)
	}
	return product, nil
}

// CreateCart arranges the ranks of c, in order, as a grid (MPI_Cart_create). It
// is collective, and ranks beyond the grid get nil. A dimension wraps around if
// periodic says so; nil means that none does. A grid of no dimensions has one rank.
func (c *Comm) CreateCart(dims []int, periodic []bool) (*Cart, error) {
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	comm, err := c.derive("CreateCart", func(out *C.tutti_handle) error {
		if _, err := gridSize(dims, 1, int(c.size)); err != nil {
			return err
		}
		if len(periodic) != len(dims) {
			return perDimension("periodic", len(periodic), len(dims))
		}
		return check(C.tutti_cart_create(c.handle, C.int(len(dims)), firstInt(cInts(dims)), cFlags(periodic), out))
	})
	if comm == nil {
		return nil, err
	}
	return &Cart{comm, slices.Clone(dims), slices.Clone(periodic)}, nil
}

// Sub returns the grid of the ranks that differ from this one only in the
// dimensions to keep, such as its row (MPI_Cart_sub). It is collective. If it
// keeps none, each rank gets a grid of its own.
func (g *Cart) Sub(keep []bool) (*Cart, error) {
	comm, err := g.orZero().derive("Sub", func(out *C.tutti_handle) error {
		if len(keep) != len(g.dims) {
			return perDimension("keep", len(keep), len(g.dims))
		}
		return check(C.tutti_cart_sub(g.handle, cFlags(keep), out))
	})
	if err != nil {
		return nil, err
	}
	sub := &Cart{Comm: comm}
	for i, kept := range keep {
		if kept {
			sub.dims, sub.periodic = append(sub.dims, g.dims[i]), append(sub.periodic, g.periodic[i])
		}
	}
	return sub, nil
}

// Dims returns the number of ranks along each dimension.
func (g *Cart) Dims() []int { return slices.Clone(g.orZero().dims) }

// Periodic returns whether each dimension wraps around.
func (g *Cart) Periodic() []bool { return slices.Clone(g.orZero().periodic) }

// Coords returns the coordinates of this rank.
func (g *Cart) Coords() []int { return g.orZero().coords(g.Rank()) }

// CoordsOf returns the coordinates of any rank (MPI_Cart_coords).
func (g *Cart) CoordsOf(r Rank) ([]int, error) {
	if g.Size() == 0 {
		return nil, failure("CoordsOf", errNilComm)
	}
	if r >= g.size {
		return nil, failure("CoordsOf", g.outOfRange(ErrRank, r))
	}
	return g.coords(r), nil
}

func (g *Cart) coords(r Rank) []int {
	coords, rest := make([]int, len(g.dims)), int(r)
	for i, n := range slices.Backward(g.dims) {
		coords[i], rest = rest%n, rest/n
	}
	return coords
}

// RankAt returns the rank at the given coordinates (MPI_Cart_rank). They wrap
// in a periodic dimension; off the edge of any other lies [ProcNull].
func (g *Cart) RankAt(coords ...int) (Rank, error) {
	if g.Size() == 0 {
		return world.NoRank, failure("RankAt", errNilComm)
	}
	if len(coords) != len(g.dims) {
		return world.NoRank, failure("RankAt", perDimension("coords", len(coords), len(g.dims)))
	}
	return g.rankAt(coords), nil
}

func (g *Cart) rankAt(coords []int) Rank {
	rank := 0
	for i, n := range g.dims {
		x := coords[i]
		if g.periodic[i] {
			x = (x%n + n) % n
		} else if x < 0 || x >= n {
			return ProcNull
		}
		rank = rank*n + x
	}
	return Rank(rank)
}

// Shift returns this rank's peers when data moves by steps along a dimension:
// the rank that it receives from, and the one that it sends to (MPI_Cart_shift).
// Off an edge that does not wrap, a peer is [ProcNull].
func (g *Cart) Shift(dim, steps int) (from, to Rank, err error) {
	if g.Size() == 0 {
		return world.NoRank, world.NoRank, failure("Shift", errNilComm)
	}
	if dim < 0 || dim >= len(g.dims) {
		return world.NoRank, world.NoRank,
			failure("Shift", ErrDims.because("dimension %d is out of range: the grid has %d", dim, len(g.dims)))
	}
	if g.periodic[dim] {
		steps %= g.dims[dim] // keeps the sums below from overflowing
	}
	behind, ahead := g.Coords(), g.Coords()
	behind[dim] -= steps
	ahead[dim] += steps
	return g.rankAt(behind), g.rankAt(ahead), nil
}

func perDimension(name string, got, dims int) error {
	return ErrDims.because("%s has %d entries for %d dimensions", name, got, dims)
}

func cInts(values []int) []C.int {
	ints := make([]C.int, len(values))
	for i, v := range values {
		ints[i] = C.int(v)
	}
	return ints
}

func cFlags(flags []bool) *C.int {
	ints := make([]C.int, len(flags))
	for i, set := range flags {
		if set {
			ints[i] = 1
		}
	}
	return firstInt(ints)
}

// firstInt is never nil, which some libraries refuse even for an empty list.
func firstInt(ints []C.int) *C.int {
	if len(ints) == 0 {
		return new(C.int)
	}
	return &ints[0]
}
