package refine

import (
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

// Fee is the price, zero or more, of having one shard of a cut on a device. It is
// also asked about the device after the last, which stands for any that is no home.
type Fee func(table, cut, shard, device int) float64

// objective is what a search lowers: the sum of a price on cost, a price on the
// squares of each device's load, which evens them, the fees of the shards, and a
// weighted penalty on all that is over a limit. No term falls when a shard is
// added, so a layout can be dropped as soon as a part of it is too dear.
type objective struct {
	unit   place.Load   // counts each resource of a typical device as one
	limit  []place.Load // each device's memory, and the target for cost
	weight []place.Load
	price  float64
	square []place.Load
	fees   Fee // or nil
}

func newObjective(p *Problem, typicalCost float64) objective {
	var capacity place.Load
	o := objective{limit: slices.Clone(p.Capacity), weight: make([]place.Load, len(p.Capacity)), square: make([]place.Load, len(p.Capacity))}
	for d := range o.limit {
		capacity = capacity.Plus(o.limit[d])
		o.limit[d].Cost = math.Inf(1)
	}
	n := float64(len(o.limit))
	o.unit = place.Load{Cost: 1 / typicalCost, HBM: n / max(capacity.HBM, 1), DDR: n / max(capacity.DDR, 1)}
	return o
}

// setPrices takes prices for a typical device's load. Memory is even when
// devices are equally full, whatever their size.
func (o *objective) setPrices(cost, squaredCost, squaredMemory float64) {
	o.price = float64(cost * o.unit.Cost)
	for d, limit := range o.limit {
		o.square[d] = place.Load{
			Cost: float64(squaredCost * o.unit.Cost * o.unit.Cost),
			HBM:  squaredMemory * o.unit.HBM / max(limit.HBM, 1),
			DDR:  squaredMemory * o.unit.DDR / max(limit.DDR, 1),
		}
	}
}

// forbidding is a weight at which nothing is worth going over a limit.
const forbidding = 1e100

func (o *objective) setWeights(weight float64) {
	for d := range o.weight {
		o.weight[d] = o.unit.Times(weight)
	}
}

// value returns what a load adds to the prices of a device that holds another.
func (o *objective) value(d int, held, load place.Load) float64 {
	square := &o.square[d]
	return float64(load.Cost*(o.price+float64(square.Cost*(held.Cost+held.Cost+load.Cost)))) +
		float64(load.HBM*square.HBM*(held.HBM+held.HBM+load.HBM)) +
		float64(load.DDR*square.DDR*(held.DDR+held.DDR+load.DDR))
}

// penalty returns what a load adds to the penalty of a device that holds another.
func (o *objective) penalty(d int, held, load place.Load) float64 {
	room := o.limit[d].Minus(held).Surplus()
	return load.Minus(room).Surplus().Dot(o.weight[d])
}

func (o *objective) fee(t, cut, shard, d int) float64 {
	if o.fees == nil {
		return 0
	}
	return o.fees(t, cut, shard, d)
}
