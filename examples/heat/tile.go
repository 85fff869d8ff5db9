//go:build cgo && !nompi

package main

import "github.com/tutti-hpc/tutti/mpi"

// A tile is one rank's points, at rows and columns from 1, within a halo that
// holds its neighbours' edges. Where the square ends, the halo stays zero.
type tile struct {
	comm       *mpi.Comm
	spacing    float64
	top, left  int // points of the square above it, and to its left
	rows, cols int
	u, next    []float64
	sides      []side
}

// A side is one direction of the exchange: an edge goes to one neighbour, and
// the opposite halo comes from the other.
type side struct {
	from, to   mpi.Rank
	edge, halo int // where each starts in u
	stride     int
	out, in    []float64
}

func newTile(grid *mpi.Cart, n int) (*tile, error) {
	t := &tile{comm: grid.Comm, spacing: 1 / float64(n+1)}
	dims, at := grid.Dims(), grid.Coords()
	t.top, t.left = n*at[0]/dims[0], n*at[1]/dims[1]
	t.rows, t.cols = n*(at[0]+1)/dims[0]-t.top, n*(at[1]+1)/dims[1]-t.left
	t.u, t.next = make([]float64, (t.rows+2)*(t.cols+2)), make([]float64, (t.rows+2)*(t.cols+2))

	for _, s := range []struct{ dim, steps, edge, halo, stride, length int }{
		{0, +1, t.index(t.rows, 1), t.index(0, 1), 1, t.cols},
		{0, -1, t.index(1, 1), t.index(t.rows+1, 1), 1, t.cols},
		{1, +1, t.index(1, t.cols), t.index(1, 0), t.cols + 2, t.rows},
		{1, -1, t.index(1, 1), t.index(1, t.cols+1), t.cols + 2, t.rows},
	} {
		from, to, err := grid.Shift(s.dim, s.steps)
		if err != nil {
			return nil, err
		}
		t.sides = append(t.sides,
			side{from, to, s.edge, s.halo, s.stride, make([]float64, s.length), make([]float64, s.length)})
	}
	return t, nil
}

func (t *tile) index(row, col int) int { return row*(t.cols+2) + col }

// visit calls f with each point and its place in the square.
func (t *tile) visit(f func(u *float64, x, y float64)) {
	for row := 1; row <= t.rows; row++ {
		for col := 1; col <= t.cols; col++ {
			f(&t.u[t.index(row, col)], float64(t.top+row)*t.spacing, float64(t.left+col)*t.spacing)
		}
	}
}

func (t *tile) step() error {
	requests, err := t.startExchange()
	if err != nil {
		return err
	}
	t.update(2, t.rows-1, 2, t.cols-1) // needs no halo
	if err := mpi.WaitAll(requests...); err != nil {
		return err
	}
	for _, s := range t.sides {
		for i, v := range s.in {
			t.u[s.halo+i*s.stride] = v
		}
	}
	t.update(1, 1, 1, t.cols)
	t.update(t.rows, t.rows, 1, t.cols)
	t.update(2, t.rows-1, 1, 1)
	t.update(2, t.rows-1, t.cols, t.cols)
	t.u, t.next = t.next, t.u
	return nil
}

// startExchange needs no case for the rim of the square: the peer there is ProcNull.
func (t *tile) startExchange() ([]*mpi.Request, error) {
	var requests []*mpi.Request
	for tag, s := range t.sides {
		for i := range s.out {
			s.out[i] = t.u[s.edge+i*s.stride]
		}
		recv, err := mpi.Irecv(t.comm, s.in, s.from, tag)
		if err != nil {
			return nil, err
		}
		send, err := mpi.Isend(t.comm, s.out, s.to, tag)
		if err != nil {
			return nil, err
		}
		requests = append(requests, recv, send)
	}
	return requests, nil
}

func (t *tile) update(firstRow, lastRow, firstCol, lastCol int) {
	u, width := t.u, t.cols+2
	for row := firstRow; row <= lastRow; row++ {
		for i := t.index(row, firstCol); i <= t.index(row, lastCol); i++ {
			t.next[i] = u[i] + courant*(u[i-width]+u[i+width]+u[i-1]+u[i+1]-4*u[i])
		}
	}
}
