package matrix_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
	"github.com/tutti-hpc/tutti/collectives/matrix"
)

const (
	ranks = 3
	root  = 1
)

// A rank is one rank of a test.
type rank struct {
	*testing.T
	ctx context.Context
	g   *collectives.Group
	me  int
}

// TestMatrix runs all checks in one job for each transport.
func TestMatrix(t *testing.T) {
	all := func(t *testing.T, g *collectives.Group) {
		r := rank{t, t.Context(), g, int(g.Rank())}
		for _, f := range []form{compact, view} {
			r.broadcasts(f)
			r.reduces(f)
			r.scattersAndGathers(f)
			r.keepsAGivenCut(f)
			r.measures(f)
		}
		r.movesVectors()
		r.gathersInPlace()
		r.measuresExtremes()
		r.refusesMistakes()
	}
	t.Run("in-process", func(t *testing.T) { grouptest.Run(t, ranks, all) })
	t.Run("MPI", func(t *testing.T) { grouptest.RunMPI(t, ranks, all) })
	t.Run("TCP", func(t *testing.T) { grouptest.RunTCP(t, ranks, all) })
}

// counting returns a matrix of first, first+1 and so on.
func counting(rows, cols int, first float64) *mat.Dense {
	m := mat.NewDense(rows, cols, nil)
	m.Apply(func(i, j int, _ float64) float64 { return first + float64(i*cols+j) }, m)
	return m
}

// rowsOf copies rows lo to hi of m, which may be none.
func rowsOf(m *mat.Dense, lo, hi int) *mat.Dense {
	if lo == hi {
		return new(mat.Dense)
	}
	return mat.DenseCopyOf(m.Slice(lo, hi, 0, m.RawMatrix().Cols))
}

// A form lays a copy of m out in memory.
type form func(t *testing.T, m *mat.Dense) *mat.Dense

func compact(_ *testing.T, m *mat.Dense) *mat.Dense { return rowsOf(m, 0, m.RawMatrix().Rows) }

// view puts the copy within a frame, which must be unchanged when the test ends.
func view(t *testing.T, m *mat.Dense) *mat.Dense {
	if m.IsEmpty() {
		return new(mat.Dense)
	}
	rows, cols := m.Dims()
	frame := counting(rows+2, cols+3, -1000)
	inner := frame.Slice(1, rows+1, 2, cols+2).(*mat.Dense)
	before := mat.DenseCopyOf(inner)
	inner.Copy(m)
	t.Cleanup(func() {
		inner.Copy(before)
		assert.True(t, mat.Equal(counting(rows+2, cols+3, -1000), frame), "elements around a view changed")
	})
	return inner
}

func (r rank) equal(want, got mat.Matrix) {
	r.Helper()
	assert.True(r, mat.Equal(want, got), "rank %d: want %v, got %v", r.me, want, got)
}

func onRoot[M matrix.Dense](r rank, m M) M {
	if r.me == root {
		return m
	}
	return nil
}

func (r rank) broadcasts(f form) {
	m := f(r.T, []*mat.Dense{{}, counting(2, 3, 1), counting(2, 3, 50)}[r.me])
	require.NoError(r, matrix.Broadcast(r.ctx, r.g, m, root))
	r.equal(counting(2, 3, 1), m)

	empty := new(mat.Dense)
	require.NoError(r, matrix.Broadcast(r.ctx, r.g, empty, root))
	assert.True(r, empty.IsEmpty())
}

func (r rank) reduces(f form) {
	mine := counting(2, 2, float64(10*r.me))
	m := f(r.T, mine)
	require.NoError(r, matrix.AllReduce(r.ctx, r.g, m, collectives.Sum))
	r.equal(mat.NewDense(2, 2, []float64{30, 33, 36, 39}), m)

	m = f(r.T, mine)
	require.NoError(r, matrix.Reduce(r.ctx, r.g, m, collectives.Max, root))
	r.equal([]*mat.Dense{mine, counting(2, 2, 20), mine}[r.me], m)
}

func (r rank) scattersAndGathers(f form) {
	for _, cuts := range [][ranks + 1]int{{0, 2, 4, 6}, {0, 3, 5, 7}, {0, 1, 2, 2}, {0, 3000, 6000, 8999}} {
		whole := counting(cuts[ranks], 4, 1)
		want := rowsOf(whole, cuts[r.me], cuts[r.me+1])
		part := new(mat.Dense)
		require.NoError(r, matrix.ScatterRows(r.ctx, r.g, part, onRoot(r, f(r.T, whole)), root))
		r.equal(want, part)

		again := f(r.T, rowsOf(counting(cuts[ranks], 4, -5), cuts[r.me], cuts[r.me+1]))
		require.NoError(r, matrix.ScatterRows(r.ctx, r.g, again, onRoot(r, f(r.T, whole)), root))
		r.equal(want, again)
		r.gathers(f, whole, again)
	}
}

func (r rank) gathers(f form, whole, part *mat.Dense) {
	rows, cols := whole.Dims()
	for _, start := range []*mat.Dense{{}, mat.NewDense(rows, cols, nil)} {
		dst := onRoot(r, f(r.T, start))
		require.NoError(r, matrix.GatherRows(r.ctx, r.g, dst, part, root))
		if r.me == root {
			r.equal(whole, dst)
		}
		dst = f(r.T, start)
		require.NoError(r, matrix.AllGatherRows(r.ctx, r.g, dst, part))
		r.equal(whole, dst)
	}
}

func (r rank) keepsAGivenCut(f form) {
	whole, cuts := counting(5, 2, 1), []int{0, 0, 1, 5}
	part := f(r.T, rowsOf(mat.NewDense(5, 2, nil), cuts[r.me], cuts[r.me+1]))
	require.NoError(r, matrix.ScatterRows(r.ctx, r.g, part, onRoot(r, whole), root))
	r.equal(rowsOf(whole, cuts[r.me], cuts[r.me+1]), part)
	r.gathers(f, whole, part)
}

func column(m *mat.Dense, j int) *mat.VecDense {
	if m.IsEmpty() {
		return new(mat.VecDense)
	}
	return m.ColView(j).(*mat.VecDense)
}

func (r rank) movesVectors() {
	for _, n := range []int{6, 7} {
		source, target := counting(n, 3, 0), mat.NewDense(n, 2, nil)
		part := new(mat.VecDense)
		require.NoError(r, matrix.ScatterRows(r.ctx, r.g, part, onRoot(r, column(source, 1)), root))
		require.NoError(r, matrix.GatherRows(r.ctx, r.g, onRoot(r, column(target, 1)), part, root))
		require.NoError(r, matrix.Broadcast(r.ctx, r.g, column(target, 1), root))
		r.equal(column(source, 1), column(target, 1))
		require.NoError(r, matrix.AllReduce(r.ctx, r.g, column(target, 1), collectives.Sum))
		assert.Equal(r, ranks*source.At(n-1, 1), target.At(n-1, 1))
		r.equal(mat.NewVecDense(n, nil), column(target, 0))
	}
}

func (r rank) gathersInPlace() {
	for _, cuts := range [][]int{{0, 2, 4, 6}, {0, 1, 4, 6}} {
		whole, m := counting(6, 2, 1), mat.NewDense(6, 2, nil)
		mine := m.Slice(cuts[r.me], cuts[r.me+1], 0, 2).(*mat.Dense)
		mine.Copy(rowsOf(whole, cuts[r.me], cuts[r.me+1]))
		require.NoError(r, matrix.AllGatherRows(r.ctx, r.g, m, mine))
		r.equal(whole, m)
	}
}

var norms = []float64{1, 2, math.Inf(1)}

func (r rank) measures(f form) {
	whole, cuts := counting(7, 3, -12.5), []int{0, 3, 3, 7}
	part := f(r.T, rowsOf(whole, cuts[r.me], cuts[r.me+1]))
	dot, err := matrix.Dot(r.ctx, r.g, column(part, 0), column(part, 2))
	require.NoError(r, err)
	assert.Equal(r, mat.Dot(column(whole, 0), column(whole, 2)), dot)
	for _, norm := range norms {
		got, err := matrix.Norm(r.ctx, r.g, part, norm)
		require.NoError(r, err)
		assert.InEpsilon(r, mat.Norm(whole, norm), got, 1e-15, "norm %v of a matrix", norm)
		got, err = matrix.Norm(r.ctx, r.g, column(part, 1), norm)
		require.NoError(r, err)
		assert.InEpsilon(r, mat.Norm(column(whole, 1), norm), got, 1e-15, "norm %v of a vector", norm)
	}
}

func (r rank) measuresExtremes() {
	normOf := func(norm float64, values ...float64) float64 {
		got, err := matrix.Norm(r.ctx, r.g, mat.NewVecDense(2, []float64{values[r.me], 0}), norm)
		require.NoError(r, err)
		return got
	}
	for _, scale := range []float64{0x1p-1070, 0x1p-402, 0x1p398, 0x1p1020} {
		assert.InEpsilon(r, 7*scale, normOf(2, 2*scale, -3*scale, 6*scale), 1e-15)
	}
	for _, norm := range norms {
		assert.Equal(r, math.Inf(1), normOf(norm, 1, math.Inf(-1), math.Inf(1)))
		assert.True(r, math.IsNaN(normOf(norm, 1, math.NaN(), math.Inf(1))))
		got, err := matrix.Norm(r.ctx, r.g, new(mat.Dense), norm)
		require.NoError(r, err)
		assert.Zero(r, got)
	}
}

func (r rank) refusesMistakes() {
	ctx, g := r.ctx, r.g
	mismatch := func(err error, messages ...string) {
		r.Helper()
		assert.ErrorIs(r, err, collectives.ErrMismatch)
		for _, message := range messages {
			assert.ErrorContains(r, err, message)
		}
	}
	// Rank 2 is the odd one out.
	shapes := [][2]int{{2, 3}, {2, 3}, {3, 2}}[r.me]
	m, empty := counting(shapes[0], shapes[1], float64(r.me)), new(mat.Dense)
	mismatch(matrix.Broadcast(ctx, g, m, root), "2x3", "3x2", "rank 2")
	mismatch(matrix.AllReduce(ctx, g, m, collectives.Sum), "2x3", "3x2", "rank 2")
	mismatch(matrix.Reduce(ctx, g, m, collectives.Sum, root), "2x3", "3x2", "rank 2")
	mismatch(matrix.AllGatherRows(ctx, g, empty, m), "src is 2x3 on rank 0 but 3x2 on rank 2")
	mismatch(matrix.GatherRows(ctx, g, onRoot(r, m), counting(1, 2, 0), root), "make a 3x2 matrix, but dst is 2x3 on rank 1")
	mismatch(matrix.ScatterRows(ctx, g, m, onRoot(r, counting(6, 3, 0)), root), "rank 2 must be 2x3, but it is 3x2")
	mismatch(matrix.ScatterRows(ctx, g, m, onRoot(r, counting(7, 3, 0)), root), "rank 2 must be 3x3, but it is 3x2")
	mismatch(matrix.ScatterRows(ctx, g, empty, m, root), "src must be nil on a rank that is not the root")
	mismatch(matrix.GatherRows(ctx, g, nil, m, root), "dst is nil on the root")
	mismatch(matrix.Broadcast(ctx, g, []*mat.Dense{empty, m, nil}[r.me], root), "rank 2", "the matrix is nil")
	mismatch(matrix.Broadcast(ctx, g, m, g.Rank()))
	assert.ErrorContains(r, matrix.GatherRows(ctx, g, nil, m, ranks), "root 3 is out of range")
	r.equal(counting(shapes[0], shapes[1], float64(r.me)), m)
	assert.True(r, empty.IsEmpty())

	_, err := matrix.Dot(ctx, g, column(m, 0), mat.NewVecDense(2, nil))
	mismatch(err, "rank 2", "x has 3 elements and y has 2")
	_, err = matrix.Norm(ctx, g, m, 2)
	mismatch(err, "2 columns", "3 columns")
	_, err = matrix.Norm(ctx, g, empty, norms[r.me])
	mismatch(err, "Norm 1", "Norm +Inf")
	_, err = matrix.Norm(ctx, g, empty, 3)
	assert.ErrorContains(r, err, "norm is 3, not 1, 2 or +Inf")
	r.reduces(compact)
}
