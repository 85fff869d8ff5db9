//go:build cgo && !nompi

package mpi

// A Cart spells out the methods of its Comm, because a promoted method panics
// on the nil Cart that a rank beyond the grid has.

func (g *Cart) orZero() *Cart {
	if g == nil {
		return &Cart{}
	}
	return g
}

// Rank is [Comm.Rank].
func (g *Cart) Rank() Rank { return g.orZero().Comm.Rank() }

// Size is [Comm.Size].
func (g *Cart) Size() Rank { return g.orZero().Comm.Size() }

// Neighbors is [Comm.Neighbors].
func (g *Cart) Neighbors() (sources, destinations []Rank) { return g.orZero().Comm.Neighbors() }

// Barrier is [Comm.Barrier].
func (g *Cart) Barrier() error { return g.orZero().Comm.Barrier() }

// Ibarrier is [Comm.Ibarrier].
func (g *Cart) Ibarrier() (*Request, error) { return g.orZero().Comm.Ibarrier() }

// Dup is [Comm.Dup].
func (g *Cart) Dup() (*Comm, error) { return g.orZero().Comm.Dup() }

// Split is [Comm.Split].
func (g *Cart) Split(color, key int) (*Comm, error) { return g.orZero().Comm.Split(color, key) }

// SplitByHost is [Comm.SplitByHost].
func (g *Cart) SplitByHost() (*Comm, error) { return g.orZero().Comm.SplitByHost() }

// CreateGroup is [Comm.CreateGroup].
func (g *Cart) CreateGroup(ranks []Rank) (*Comm, error) { return g.orZero().Comm.CreateGroup(ranks) }

// CreateCart is [Comm.CreateCart].
func (g *Cart) CreateCart(dims []int, periodic []bool) (*Cart, error) {
	return g.orZero().Comm.CreateCart(dims, periodic)
}

// CreateGraph is [Comm.CreateGraph].
func (g *Cart) CreateGraph(sources, destinations []Rank) (*Comm, error) {
	return g.orZero().Comm.CreateGraph(sources, destinations)
}

// Handle is [Comm.Handle].
func (g *Cart) Handle() (int, error) { return g.orZero().Comm.Handle() }

// Free is [Comm.Free].
func (g *Cart) Free() error { return g.orZero().Comm.Free() }
