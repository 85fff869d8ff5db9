package place

import (
	"cmp"
	"math"
)

// Load is what a shard takes, or what a device holds or can hold. Sizes are
// whole numbers below 2^53, so their sums and differences are exact.
type Load struct{ Cost, HBM, DDR float64 }

// Plus returns the sum of two loads.
func (l Load) Plus(m Load) Load { return Load{l.Cost + m.Cost, l.HBM + m.HBM, l.DDR + m.DDR} }

// Times returns l scaled by k.
func (l Load) Times(k float64) Load {
	return Load{float64(l.Cost * k), float64(l.HBM * k), float64(l.DDR * k)}
}

// Max returns the larger value of each resource.
func (l Load) Max(m Load) Load {
	return Load{max(l.Cost, m.Cost), max(l.HBM, m.HBM), max(l.DDR, m.DDR)}
}

// Dot returns the sum of l's resources, each times its weight.
func (l Load) Dot(weight Load) float64 {
	return float64(l.Cost*weight.Cost) + float64(l.HBM*weight.HBM) + float64(l.DDR*weight.DDR)
}

// FitsIn reports whether room has the memory for l. It ignores cost.
func (l Load) FitsIn(room Load) bool { return l.HBM <= room.HBM && l.DDR <= room.DDR }

// Beyond returns the memory of l that room lacks.
func (l Load) Beyond(room Load) Load { return l.Minus(room).memory().Surplus() }

// Minus returns the difference of two loads.
func (l Load) Minus(m Load) Load { return Load{l.Cost - m.Cost, l.HBM - m.HBM, l.DDR - m.DDR} }

// Surplus keeps the resources that are above zero.
func (l Load) Surplus() Load { return Load{positive(l.Cost), positive(l.HBM), positive(l.DDR)} }

func (l Load) memory() Load { return Load{HBM: l.HBM, DDR: l.DDR} }

// Bytes returns the two kinds of memory together.
func (l Load) Bytes() float64 { return l.HBM + l.DDR }

// positive is max(x, 0) without a branch or the builtin's care for NaN.
func positive(x float64) float64 {
	bits := math.Float64bits(x)
	return math.Float64frombits(bits &^ uint64(int64(bits)>>63))
}

func compareLoads(a, b Load) int {
	if a.Cost != b.Cost {
		return cmp.Compare(a.Cost, b.Cost)
	}
	return cmp.Or(cmp.Compare(a.HBM, b.HBM), cmp.Compare(a.DDR, b.DDR))
}

func sum(loads []Load) (total Load) {
	for _, l := range loads {
		total = total.Plus(l)
	}
	return total
}
