package matrix

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/tutti-hpc/tutti/collectives"
)

// Dot returns the dot product of two vectors that are distributed alike by rows:
// on each rank, x and y have the same length. It is collective, costs one small
// reduction, and gives the same bits on every rank.
func Dot(ctx context.Context, g *collectives.Group, x, y *mat.VecDense) (float64, error) {
	failure := cmp.Or(notNil(x), notNil(y))
	if failure == nil && x.Len() != y.Len() {
		failure = fmt.Errorf("x has %d elements and y has %d", x.Len(), y.Len())
	}
	// Solvers wait on this call, so the count of failures rides with the sum.
	var product, failures float64
	if failure != nil {
		failures = 1
	} else if x.Len() > 0 {
		product = mat.Dot(x, y)
	}
	sums := []float64{product, failures}
	if err := collectives.AllReduce(ctx, g, sums, collectives.Sum); err != nil {
		return 0, failed("Dot", err)
	}
	if sums[1] != 0 {
		return 0, failed("Dot", g.Agree(ctx, "Dot", failure))
	}
	return sums[0], nil
}

// Norm returns what [mat.Norm] would for the whole of a matrix or vector that is
// distributed by rows. It is collective, and gives the same bits on every rank.
//
// norm is 1 for the largest absolute column sum, 2 for the Euclidean or Frobenius
// norm, which neither overflows nor underflows on the way, or math.Inf(1) for the
// largest absolute row sum. A NaN anywhere gives NaN, and no rows at all give 0.
func Norm[M Dense](ctx context.Context, g *collectives.Group, m M, norm float64) (result float64, err error) {
	failure := notNil(m)
	if norm != 1 && norm != 2 && !math.IsInf(norm, 1) {
		failure = fmt.Errorf("norm is %v, not 1, 2 or +Inf", norm)
	}
	b := blockOf(m)
	cols := []int{b.Cols}
	if err := collectives.AllReduce(ctx, g, cols, collectives.Max); err != nil {
		return 0, failed("Norm", err)
	}
	if err := g.Agree(ctx, fmt.Sprintf("Norm %v of a %T with %d columns", norm, m, cmp.Or(b.Cols, cols[0])), failure); err != nil {
		return 0, failed("Norm", err)
	}
	switch norm {
	case 1:
		result, err = largestColumnSum(ctx, g, b, cols[0])
	case 2:
		result, err = euclidean(ctx, g, b)
	default:
		result, err = largestRowSum(ctx, g, b)
	}
	if err != nil {
		return 0, failed("Norm", err)
	}
	return result, nil
}

func largestColumnSum(ctx context.Context, g *collectives.Group, b block, cols int) (largest float64, err error) {
	sums := make([]float64, cols)
	for i := range b.Rows {
		for j, x := range b.row(i) {
			sums[j] += math.Abs(x)
		}
	}
	err = collectives.AllReduce(ctx, g, sums, collectives.Sum)
	for _, sum := range sums {
		largest = max(largest, sum)
	}
	return largest, err
}

func largestRowSum(ctx context.Context, g *collectives.Group, b block) (float64, error) {
	largest := []float64{0}
	for i := range b.Rows {
		largest[0] = max(largest[0], floats.Norm(b.row(i), 1))
	}
	err := collectives.AllReduce(ctx, g, largest, collectives.Max)
	return largest[0], err
}

// A norm beyond these limits is scaled before it is squared, and its square is
// summed apart from the rest (Blue's method).
const (
	hugeNorm, hugeScale = 0x1p400, 0x1p-600
	tinyNorm, tinyScale = 0x1p-400, 0x1p600
)

func euclidean(ctx context.Context, g *collectives.Group, b block) (float64, error) {
	scales := []float64{1, hugeScale, tinyScale}
	own, class := floats.Norm(b.elements(), 2), 0
	if own > hugeNorm {
		class = 1
	} else if own < tinyNorm {
		class = 2
	}
	sums := make([]float64, len(scales))
	sums[class] = (own * scales[class]) * (own * scales[class])
	err := collectives.AllReduce(ctx, g, sums, collectives.Sum)
	if floats.HasNaN(sums) { // which Hypot would let an infinity hide
		return math.NaN(), err
	}
	var total float64
	for i, sum := range sums {
		total = math.Hypot(total, math.Sqrt(sum)/scales[i])
	}
	return total, err
}
