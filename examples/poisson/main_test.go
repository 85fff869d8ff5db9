package main

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
	"github.com/tutti-hpc/tutti/collectives/matrix"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// direct solves the same equations by factorising their matrix.
func direct(t *testing.T, n int) *mat.VecDense {
	a, f := mat.NewSymDense(n*n, nil), mat.NewVecDense(n*n, nil)
	for i := range n * n {
		a.SetSym(i, i, 4)
		if i%n > 0 {
			a.SetSym(i, i-1, -1)
		}
		if i >= n {
			a.SetSym(i, i-n, -1)
		}
		f.SetVec(i, 1/float64((n+1)*(n+1)))
	}
	var u mat.VecDense
	require.NoError(t, u.SolveVec(a, f))
	return &u
}

func TestAgreesWithADirectSolver(t *testing.T) {
	const n = 10
	want := direct(t, n)
	for _, ranks := range []int{1, 3, n} {
		t.Run(fmt.Sprint(ranks, " ranks"), func(t *testing.T) {
			grouptest.Run(t, ranks, func(t *testing.T, g *collectives.Group) {
				part, _, err := solve(t.Context(), g, n, 1e-12)
				require.NoError(t, err)
				var u mat.VecDense
				require.NoError(t, matrix.AllGatherRows(t.Context(), g, &u, part))
				assert.InEpsilonSlice(t, want.RawVector().Data, u.RawVector().Data, 1e-10)
			})
		})
	}
}

// peak is u at the centre of the square, from its Fourier series:
// 1/8 - 4/π³ Σ (-1)^k / ((2k+1)³ cosh((2k+1)π/2)).
const peak = 0.0736713533

func TestErrorFallsWithTheSquareOfTheSpacing(t *testing.T) {
	grouptest.RunMPI(t, 3, func(t *testing.T, g *collectives.Group) {
		shortfall := func(n int) float64 {
			_, r, err := solve(t.Context(), g, n, 1e-10)
			require.NoError(t, err)
			return peak - r.Peak
		}
		assert.InDelta(t, 4, shortfall(31)/shortfall(63), 0.01)
	})
}

func TestProgram(t *testing.T) {
	program := testjob.Program{Path: testjob.Build(t, ".")}
	result := testjob.Run(t, testjob.TCP{Ranks: 2}, program)
	require.Zero(t, result.Status, result.Stderr)
	var r report
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &r))
	assert.InEpsilon(t, peak, r.Peak, 1e-4)
	assert.LessOrEqual(t, r.Residual, 1e-10)

	for message, args := range map[string][]string{
		"each of the 2 ranks needs a row": {"-n", "1"},
		"must be above 0":                 {"-tolerance", "NaN"},
		"give the size with -n":           {"63"},
	} {
		program.Args = args
		result := testjob.Run(t, testjob.TCP{Ranks: 2}, program)
		assert.NotZero(t, result.Status)
		assert.Contains(t, result.Stderr, message)
	}
}
